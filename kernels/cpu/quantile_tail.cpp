#include "kernels/cpu/quantile_tail.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <memory>
#include <utility>

#include "kernels/cpu/simd.hpp"
#include "kernels/quantile/selection.hpp"

namespace shardrun::quantile {
namespace {

// Keys are offered to a cell up to this many at a time.
constexpr int batch = 16;

template <class K>
constexpr K below_all = std::numeric_limits<K>::min();

template <class K>
struct Head {
  K bar = below_all<K>;  // the cell has enough keys that reach it, so only greater ones matter
  K size = 0;            // of the keys that are held
  K count = 0;           // of the values that were present
};

// A low tail holds its keys inverted, so that either tail keeps the greatest. A NaN stays the greatest of all.
template <class K>
K oriented(K key, bool is_high) {
  const K turned = either<K>(is_high | (key == nan_key<K>), key, ~key);
  return either<K>(key == missing_key<K>, below_all<K>, turned);
}

// Copies the keys above `bar`, and returns how many they are. It may write one more. `to` may be `keys`.
template <class K, int Bytes>
Index copy_above(cpu::VectorBytes<Bytes> /*vectors*/, K bar, const K* keys, Index count, K* to) {
  Index copied = 0;
  for (Index i = 0; i < count; ++i) {
    const K key = keys[i];
    to[copied] = key;
    copied += key > bar ? 1 : 0;
  }
  return copied;
}

#ifdef __x86_64__
// No compiler finds the instruction that packs chosen lanes.
[[gnu::target("avx512f")]] Index copy_above(cpu::VectorBytes<64> /*vectors*/, std::int32_t bar,
                                            const std::int32_t* keys, Index count, std::int32_t* to) {
  const auto first_lanes = [](Index lanes) { return static_cast<__mmask16>((1U << lanes) - 1); };
  Index copied = 0;
  for (Index i = 0; i < count; i += 16) {
    const __mmask16 given = first_lanes(std::min<Index>(count - i, 16));
    const __m512i some = _mm512_maskz_loadu_epi32(given, keys + i);
    const __mmask16 above = _mm512_mask_cmpgt_epi32_mask(given, some, _mm512_set1_epi32(bar));
    _mm512_mask_storeu_epi32(to + copied, first_lanes(std::popcount(above)), _mm512_maskz_compress_epi32(above, some));
    copied += std::popcount(above);
  }
  return copied;
}
#endif

}  // namespace

template <class K, class Vectors>
class Tail::Cell {
 public:
  Cell(const Tail& tail, Index number)
      : size_(tail.size_),
        head_(tail.heads_.data<Head<K>>()[number]),
        keys_(tail.keys_.data<K>() + number * size_.room) {}

  Head<K>& head() const { return head_; }

  void add(const K* keys, int count) const {
    K turned[batch];
    K present = 0;
    for (int i = 0; i < count; ++i) {
      turned[i] = oriented(keys[i], size_.is_high);
      present += keys[i] != missing_key<K> ? 1 : 0;
    }
    head_.count += present;
    offer(turned, count);
  }

  // The keys are oriented.
  void offer(const K* keys, int count) const {
    const auto passing = [&] { return std::count_if(keys, keys + count, [&](K key) { return key > head_.bar; }); };
    if (head_.size + count >= size_.room && head_.size + passing() >= size_.room)
      thin_out(size_.depth + (size_.room - size_.depth - batch) / 4);
    head_.size += copy_above(Vectors{}, head_.bar, keys, count, keys_ + head_.size);
  }

  // Fetches where the next keys will go, or all of them if the cell may soon be thinned out.
  void prefetch() const {
    constexpr Index line = 64 / sizeof(K);
    const Index end = std::min<Index>(head_.size + line, size_.room);
    for (Index at = end == size_.room ? 0 : head_.size; at <= end; at += line) __builtin_prefetch(keys_ + at, 1);
  }

  // Bisects for a bar that leaves from the depth to `most` keys above it. Where ties allow none, some of them stay too.
  void thin_out(Index most) const {
    auto [low, high] = extremes();
    while (low < high) {
      const K pivot = middle(low, high);
      const Index above = head_.size - held().count_up_to(pivot);
      if (above >= size_.depth) low = above > most ? pivot + 1 : pivot;
      if (above <= most) high = pivot;
    }
    head_.bar = low;
    head_.size = copy_above(Vectors{}, low, keys_, head_.size, keys_);
    while (head_.size < size_.depth) keys_[head_.size++] = low;
  }

  double quantile(double fraction) const {
    const auto [least, greatest] = extremes();
    if (head_.count == 0 || greatest == nan_key<K>) return not_a_number;
    const auto position = Position::of(fraction, head_.count);
    const Index from_top = size_.is_high ? head_.count - position.rank : position.rank + (position.has_next ? 2 : 1);
    Neighbours<K> found = held().at(head_.size - from_top, least, greatest);
    if (!position.has_next) found.upper = found.lower;
    return position.between(size_.is_high ? found : Neighbours<K>{~found.upper, ~found.lower});
  }

 private:
  CellKeys<K, OneThread> held() const { return {keys_, head_.size}; }

  std::pair<K, K> extremes() const {
    K least = missing_key<K>;
    K greatest = below_all<K>;
    for (Index i = 0; i < head_.size; ++i) {
      least = std::min(least, keys_[i]);
      greatest = std::max(greatest, keys_[i]);
    }
    return {least, greatest};
  }

  Size size_;
  Head<K>& head_;
  K* keys_;
};

// A shorter cell needs no more keys, but for the rounding of the quantile's place.
Tail::Size Tail::Size::of(double fraction, Index longest) {
  const bool is_high = takes_high(fraction);
  const Index rank = Position::of(fraction, longest).rank;
  const Index depth = is_high ? longest - rank + 1 : rank + 2;
  return {is_high, depth, depth + depth / 8 + batch + batch / 2};
}

Tail::Tail(Index key_bytes, Index cells, Size size)
    : key_bytes_(key_bytes),
      size_(size),
      heads_(Buffer::host(cells * 3 * key_bytes)),
      keys_(Buffer::host(cells * size.room * key_bytes)) {
  with_key(key_bytes, [&]<class K>(K) { std::uninitialized_default_construct_n(heads_.data<Head<K>>(), cells); });
}

void Tail::add(const KeyBlock& block) {
  with_key(key_bytes_, [&]<class K>(K) {
    const K* keys = static_cast<const K*>(block.keys);
    cpu::with_simd([&]<class Vectors>(Vectors) {
      if (!block.is_dense()) {
        for (Index i = 0; i < block.size; ++i) {
          if (block.cells[i] >= 0) Cell<K, Vectors>(*this, block.cells[i]).add(keys + i, 1);
        }
        return;
      }
      constexpr Index cells_ahead = 8;
      for (Index i = 0, cells = block.size / block.run; i < cells; ++i) {
        Cell<K, Vectors>(*this, block.first_cell + std::min(i + cells_ahead, cells - 1)).prefetch();
        const Cell<K, Vectors> cell(*this, block.first_cell + i);
        int left = block.run;
        for (; left >= batch; left -= batch) cell.add(std::exchange(keys, keys + batch), batch);
        if (left > 0) cell.add(std::exchange(keys, keys + left), left);
      }
    });
  });
}

// Each cell gives its count, its size and its keys.
std::string Tail::pack(Index first, Index end) {
  std::string packed;
  with_key(key_bytes_, [&]<class K>(K) {
    const auto append = [&](const K* words, Index count) {
      packed.append(reinterpret_cast<const char*>(words), count * sizeof(K));
    };
    cpu::with_simd([&]<class Vectors>(Vectors) {
      for (Index number = first; number < end; ++number) {
        const Cell<K, Vectors> cell(*this, number);
        if (cell.head().size > size_.depth) cell.thin_out(size_.depth);
        append(&cell.head().count, 1);
        append(&cell.head().size, 1);
        append(keys_.data<K>() + number * size_.room, cell.head().size);
      }
    });
  });
  return packed;
}

void Tail::absorb(Index first, std::string_view packed) {
  with_key(key_bytes_, [&]<class K>(K) {
    K words[batch];
    const auto take = [&](int count) {
      packed.remove_prefix(packed.copy(reinterpret_cast<char*>(words), count * sizeof(K)));
    };
    cpu::with_simd([&]<class Vectors>(Vectors) {
      for (Index number = first; !packed.empty(); ++number) {
        const Cell<K, Vectors> cell(*this, number);
        take(2);
        cell.head().count += words[0];
        for (Index left = words[1]; left > 0; left -= batch) {
          const int count = static_cast<int>(std::min<Index>(left, batch));
          take(count);
          cell.offer(words, count);
        }
      }
    });
  });
}

void Tail::select(Index first, Index end, double fraction, double* results, std::int64_t* counts) const {
  with_key(key_bytes_, [&]<class K>(K) {
    cpu::with_simd([&]<class Vectors>(Vectors) {
      for (Index i = 0; i < end - first; ++i) {
        const Cell<K, Vectors> cell(*this, first + i);
        results[i] = cell.quantile(fraction);
        counts[i] = cell.head().count;
      }
    });
  });
}

}  // namespace shardrun::quantile
