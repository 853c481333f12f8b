// Looks up the group of each key.
#pragma once

#include "kernels/cells/tile.hpp"

namespace shardrun::cells {

// The distinct keys in rising order. They are cut into buckets of 2^shift possible keys, so that a search is short.
struct GroupIndex {
  std::int64_t first_key = 0;
  int shift = 0;
  const std::int64_t* keys = nullptr;    // null if there is no gap between them
  const std::int32_t* starts = nullptr;  // of each bucket among the keys, and the end
  std::uint64_t buckets = 0;

  // A key that is not among them can only come from a file that has changed, which is found out later.
  SHARDRUN_HD Index search(std::int64_t key) const {
    const std::uint64_t bucket = (static_cast<std::uint64_t>(key) - static_cast<std::uint64_t>(first_key)) >> shift;
    if (bucket >= buckets) return left_out;
    Index low = starts[bucket];
    if (shift == 0) return low;
    for (Index count = starts[bucket + 1] - low; count > 1; count -= count / 2)
      low += keys[low + count / 2] <= key ? count / 2 : 0;
    return low;
  }
};

// A key as int64, in the order of its values. A float is a whole number below 2^63.
template <class T>
SHARDRUN_HD std::int64_t ordered_key(T key) {
  if constexpr (is_float_v<T>) return static_cast<std::int64_t>(key);
  return key_of(key);
}

template <class T>
SHARDRUN_HD bool lacks_key(T key, Missing missing) {
  return is_float_v<T> ? is_nan(key) : missing.is(key);
}

// The type in which FindGroups takes keys.
constexpr Type key_type(Type stored) { return stored == Type::i32 ? stored : kernel_type(stored); }

struct FindGroups {
  View keys;
  GroupIndex index;
  Index first_group;  // of the box
  Index group_count;
  std::int32_t* groups;

  template <class T, bool HasGaps, class Loops>
  static void find(Loops& loops, const FindGroups& self) {
    loops.for_each(self.keys.size(), [self] SHARDRUN_HD(Index i) {
      const T key = self.keys.as<T>()[i];
      const bool lacks = lacks_key(key, self.keys.missing);
      const std::int64_t ordered = ordered_key(lacks ? T{0} : key);
      const std::uint64_t group =
          (HasGaps ? self.index.search(ordered) : static_cast<std::uint64_t>(ordered) - self.index.first_key) -
          self.first_group;
      self.groups[i] = lacks | (group >= static_cast<std::uint64_t>(self.group_count))
                           ? std::int32_t{left_out}
                           : static_cast<std::int32_t>(group);
    });
  }

  template <class Loops>
  void operator()(Loops& loops) const {
    const auto find_as = [&]<class T>(T) {
      index.keys == nullptr ? find<T, false>(loops, *this) : find<T, true>(loops, *this);
    };
    keys.type == Type::i32 ? find_as(std::int32_t{}) : with_kernel_type(keys.type, find_as);
  }
};

// The least group that occurs and the negated greatest, by a fold (see folds.hpp). Both stay as they are if none does.
struct GroupRangeFold {
  using Value = std::int32_t;
  struct Partial {
    std::uint32_t least = ~0U;  // left_out is the largest number without a sign
    std::int32_t greatest = left_out;
  };

  std::int64_t* result;

  SHARDRUN_HD Partial start(Index /*line*/) const { return {}; }
  SHARDRUN_HD std::uint64_t try_add(Partial& partial, Value group, Index /*at*/) const {
    return try_merge(partial, {static_cast<std::uint32_t>(group), group});
  }
  SHARDRUN_HD void add(Partial& partial, Value group, Index at, Index /*line*/) const { try_add(partial, group, at); }
  SHARDRUN_HD std::uint64_t try_merge(Partial& partial, const Partial& other) const {
    partial = {std::min(partial.least, other.least), std::max(partial.greatest, other.greatest)};
    return 0;
  }
  SHARDRUN_HD void flush(const Partial& partial, Index /*line*/) const {
    if (partial.greatest == left_out) return;
    shared_min(&result[0], partial.least);
    shared_min(&result[1], -partial.greatest);
  }
};

struct FindGroupRange {
  const std::int32_t* groups;
  Index count;
  std::int64_t* result;

  template <class Loops>
  void operator()(Loops& loops) const {
    fold_all(loops, groups, count, GroupRangeFold{result});
  }
};

}  // namespace shardrun::cells
