#include "kernels/cpu/kmeans/moves.hpp"

#include <atomic>
#include <mutex>
#include <numeric>
#include <vector>

#include "kernels/cpu/kmeans/vectors.hpp"

namespace shardrun::cpu {
namespace {

// A row that joins or leaves a cluster.
struct Change {
  Label label;
  std::int32_t row : 30;
  std::int32_t sign : 2;
};

// Brings each cluster's changes together. With very many clusters a few share a bucket, which costs only time.
std::vector<Change> group_by_cluster(std::span<const Move> moves, int k) {
  const auto buckets = static_cast<Label>(std::bit_ceil(static_cast<unsigned>(std::min(k, 1 << 12))));
  const auto for_each_change = [&](auto visit) {
    for (const Move& move : moves) {
      visit(Change{move.to, move.row, 1});
      if (move.from != no_label) visit(Change{move.from, move.row, -1});
    }
  };
  std::vector<int> starts(buckets + 1);
  for_each_change([&](Change change) { ++starts[(change.label & (buckets - 1)) + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Change> changes(starts.back());
  for_each_change([&](Change change) { changes[starts[change.label & (buckets - 1)]++] = change; });
  return changes;
}

// A lock and vector additions cost far less than an atomic addition for each word.
std::mutex& lock_of(Label label) {
  struct alignas(64) Lock {
    std::mutex mutex;
  };
  static std::array<Lock, 256> locks;
  return locks[label % locks.size()].mutex;
}

// Adds the digits of weight times value to words whose limbs lie `stride` apart. Digits are odd functions of the value,
// so a negative weight takes back just what the positive one gave.
template <class T>
void add_digits(const FixedPoint format, double weight, const T* values, Index count, std::int64_t* words,
                Index stride) {
  if (!format.splits_by_rounding()) {
    for (Index i = 0; i < count; ++i)
      format.split(weight * values[i], [&](int limb, std::int64_t digit) { words[limb * stride + i] += digit; });
    return;
  }
  for_each_piece<16>(count, [&]<int Width>(Constant<Width>, Index first) {
    double rest[Width];
#pragma GCC unroll 1  // or the loop is gone before it can be vectorised
    for (int i = 0; i < Width; ++i) rest[i] = weight * values[first + i];
    for (int limb = format.limbs - 1; limb >= 0; --limb) {
#pragma GCC unroll 1
      for (int i = 0; i < Width; ++i) words[limb * stride + first + i] += format.take_digit(rest[i], limb);
    }
  });
}

void drain(std::int64_t* from, std::int64_t* to, Index count) {
  for (Index i = 0; i < count; ++i) to[i] += std::exchange(from[i], 0);
}

// Sums one cluster's changes in private, so that its lock is held only briefly.
template <class T>
void apply_changes(const Batch& batch, std::span<const Change> changes, const ClusterSums& sums,
                   std::span<std::int64_t> zeros) {
  const Label label = changes.front().label;
  const Index limbs = sums.format.limbs;
  const Index most_columns = std::ssize(zeros) / limbs - 1;
  std::int64_t* weight_limbs = zeros.data() + most_columns * limbs;
  std::int64_t size = 0;
  for (const Change change : changes) {
    size += change.sign;
    if (sums.weighted) add_digits(sums.format, change.sign, batch.weights + change.row, 1, weight_limbs, 1);
  }
  for (Index first = 0; first < sums.columns; first += most_columns) {
    const Index count = std::min(most_columns, sums.columns - first);
    for (const Change change : changes) {
      add_digits(sums.format, change.sign * batch.weight(change.row),
                 batch.rows.as<T>() + change.row * sums.columns + first, count, zeros.data(), count);
    }
    const std::scoped_lock held(lock_of(label));
    for (Index limb = 0; limb < limbs; ++limb)
      drain(zeros.data() + limb * count, sums.sums_of(label) + limb * sums.columns + first, count);
    drain(&size, sums.sizes() + label, 1);
    if (sums.weighted) drain(weight_limbs, sums.weight_limbs(label), limbs);
  }
}

}  // namespace

void apply_moves(const Batch& batch, std::span<const Move> moves, const ClusterSums& sums) {
  if (moves.empty()) return;
  std::atomic_ref(*sums.moved()).fetch_add(std::ssize(moves), std::memory_order_relaxed);
  const std::vector<Change> changes = group_by_cluster(moves, sums.k);
  constexpr Index most_words = 1 << 13;
  std::vector<std::int64_t> zeros((std::min(sums.columns, most_words / sums.format.limbs) + 1) * sums.format.limbs);
  with_float_type(batch.rows.type, [&]<class T>(T) {
    with_simd([&](auto) {
      for (auto first = changes.begin(); first != changes.end();) {
        const auto last = std::find_if(first, changes.end(), [&](Change next) { return next.label != first->label; });
        apply_changes<T>(batch, {first, last}, sums, zeros);
        first = last;
      }
    });
  });
}

}  // namespace shardrun::cpu
