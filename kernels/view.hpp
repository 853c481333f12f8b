// Non-owning descriptions of the memory that kernels read.
#pragma once

#include "kernels/types.hpp"

namespace shardrun {

// The bit pattern that stands for a missing value. Floats reserve one NaN for it.
struct Missing {
  bool declared = false;
  std::uint64_t bits = 0;

  bool operator==(const Missing&) const = default;

  template <class T>
  SHARDRUN_HD static Missing as(T value) {
    return {true, bits_of(value)};
  }

  template <class T>
  SHARDRUN_HD static T reserved_nan() {
    return same_bits<T>(std::numeric_limits<Key<T>>::max());
  }

  template <class T>
  SHARDRUN_HD T value() const {
    return same_bits<T>(static_cast<Bits<T>>(bits));
  }

  template <class T>
  SHARDRUN_HD bool is(T value) const {
    return static_cast<bool>(declared & (bits_of(value) == static_cast<Bits<T>>(bits)));
  }
};

// A dense row-major matrix.
struct View {
  const void* data = nullptr;
  Type type = Type::f64;
  Index rows = 0;
  Index columns = 0;
  Missing missing;

  SHARDRUN_HD Index size() const { return rows * columns; }
  Index bytes() const { return size() * size_of(type); }

  template <class T>
  SHARDRUN_HD const T* as() const {
    return static_cast<const T*>(data);
  }

  View slice(Index first_row, Index row_count) const {
    return {as<std::byte>() + first_row * columns * size_of(type), type, row_count, columns, missing};
  }
};

// How a tile divides into the lines along which an operation runs. Its rows are {rows, columns, 1}, and its
// columns are {1, rows, columns}. Step i of line (o, c) is element (o * length + i) * inner + c.
struct Lines {
  Index outer = 1;
  Index length = 0;
  Index inner = 1;

  SHARDRUN_HD Index count() const { return outer * inner; }
  SHARDRUN_HD Index start_of(Index line) const {
    return inner == 1 ? line * length : line / inner * length * inner + line % inner;
  }
};

}  // namespace shardrun
