#include "kernels/cpu/kmeans/moves.hpp"

#include <atomic>
#include <mutex>
#include <numeric>
#include <span>

#include "kernels/cpu/kmeans/vectors.hpp"

namespace shardrun::cpu {
namespace {

// A row that joins or leaves a cluster.
struct Change {
  Label label;
  std::int32_t row : 30;
  std::int32_t sign : 2;
};

template <class Visit>
void for_each_change(std::span<const Move> moves, Visit visit) {
  for (const Move& move : moves) {
    for (int i = 0; i < (move.from == no_label ? 1 : 2); ++i)
      visit(Change{i == 0 ? move.to : move.from, move.row, 1 - 2 * i});
  }
}

// With very many clusters a few share a bucket, which costs only time.
std::vector<Change> group_by_cluster(std::span<const Move> moves, int k) {
  const auto buckets = static_cast<Label>(std::bit_ceil(static_cast<unsigned>(std::min(k, 1 << 12))));
  std::vector<int> starts(buckets + 1);
  for_each_change(moves, [&](Change change) { ++starts[(change.label & (buckets - 1)) + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Change> changes(starts.back());
  for_each_change(moves, [&](Change change) { changes[starts[change.label & (buckets - 1)]++] = change; });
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

// Adds the digits of weight times value, by limb and then value. Digits are odd functions of the value, so a negative
// weight takes back just what the positive one gave. Limbs is format.limbs, or zero for the general way.
template <int Limbs, class T>
void add_digits(const FixedPoint format, double weight, const T* values, Index count, std::int64_t* words) {
  if constexpr (Limbs == 0) {
    for (Index i = 0; i < count; ++i)
      format.split(weight * values[i], [&](int limb, std::int64_t digit) { words[limb * count + i] += digit; });
  } else {
#pragma GCC ivdep
    for (Index i = 0; i < count; ++i) {
      double rest = weight * values[i];
      unrolled<Limbs>(
          [&](int done) { words[(Limbs - 1 - done) * count + i] += format.take_digit(rest, Limbs - 1 - done); });
    }
  }
}

template <int Limbs = 8, class Body>
void with_limbs(const FixedPoint& format, Body body) {
  if constexpr (Limbs > 0) {
    if (format.limbs != Limbs || !format.splits_by_rounding()) return with_limbs<Limbs - 1>(format, body);
  }
  body(Constant<Limbs>{});
}

// The processor follows a longer row by itself. GCC would drop a call that only prefetches.
[[gnu::always_inline]] inline void prefetch_row(const View& rows, Index row) {
  const View one = rows.slice(row, 1);
  for (Index at = 0; at < std::min<Index>(one.bytes(), 4096); at += 64) __builtin_prefetch(one.as<std::byte>() + at);
}

void drain(std::int64_t* from, std::int64_t* to, Index count) {
  for (Index i = 0; i < count; ++i) to[i] += std::exchange(from[i], 0);
}

}  // namespace

void Ledger::open(const Batch& batch, const ClusterSums& sums) {
  batch_ = batch;
  sums_ = sums;
  moves_.clear();
  entered_ = 0;
  if (sums.words == nullptr) return;
  if (const Index bytes = 8 * (has_all_accounts() ? sums.k : 1) * account_words(); bytes > accounts_.bytes()) {
    accounts_ = Buffer::host(bytes);
    std::memset(accounts_.data(), 0, bytes);
  }
}

// for_each_entry(add) calls add(change, words of its account).
template <class Entries>
void Ledger::enter(Entries for_each_entry) {
  with_float_type(batch_.rows.type, [&]<class T>(T) {
    with_limbs(sums_.format, [&]<int Limbs>(Constant<Limbs>) {
      with_simd([&](auto) {
        for_each_entry([batch = batch_, format = sums_.format](Change change, std::int64_t* words) {
          const Index columns = batch.rows.columns;
          add_digits<Limbs>(format, change.sign * batch.weight(change.row), batch.rows.as<T>() + change.row * columns,
                            columns, words);
          words += columns * format.limbs;
          if (batch.weights != nullptr) add_digits<Limbs>(format, change.sign, batch.weights + change.row, 1, words);
          words[format.limbs] += change.sign;
        });
      });
    });
  });
}

void Ledger::pay_in(std::int64_t* words, Label label) const {
  with_simd([&](auto) {
    const std::scoped_lock held(lock_of(label));
    drain(words, sums_.sums_of(label), sums_.words_per_cluster());
    words += sums_.words_per_cluster();
    if (sums_.weighted) drain(words, sums_.weight_limbs(label), sums_.format.limbs);
    drain(words + sums_.format.limbs, sums_.sizes() + label, 1);
  });
}

void Ledger::catch_up() {
  if (sums_.words == nullptr || !has_all_accounts()) return;
  const auto recent = std::span(moves_).subspan(std::exchange(entered_, std::ssize(moves_)));
  enter([&, accounts = account(0), words = account_words()](auto add) {
    for_each_change(recent, [&](Change change) { add(change, accounts + change.label * words); });
  });
}

void Ledger::close() {
  if (sums_.words == nullptr || moves_.empty()) return;
  std::atomic_ref(*sums_.moved()).fetch_add(std::ssize(moves_), std::memory_order_relaxed);
  if (has_all_accounts()) {
    catch_up();
    for (Label label = 0; label < sums_.k; ++label) {
      if (std::ranges::any_of(std::span(account(label), account_words()), std::identity()))
        pay_in(account(label), label);
    }
    return;
  }
  const std::vector<Change> changes = group_by_cluster(moves_, sums_.k);
  for (auto first = changes.begin(); first != changes.end();) {
    const auto last = std::find_if(first, changes.end(), [&](Change next) { return next.label != first->label; });
    enter([&](auto add) {
      for (auto change = first; change != last; ++change) {
        if (change + 1 != changes.end()) prefetch_row(batch_.rows, change[1].row);
        add(*change, account(0));
      }
    });
    pay_in(account(0), first->label);
    first = last;
  }
}

}  // namespace shardrun::cpu
