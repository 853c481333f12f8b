// Reads the text of one cell.
#pragma once

#include <string>

#include "kernels/output.hpp"

namespace shardrun::importing {

struct Cell {
  // An integer keeps its sign apart, which covers int64, uint64 and -0. A long one has more than 64 bits.
  enum Kind : std::uint8_t { missing, positive, negative, real, long_integer, too_large, text };

  Kind kind = missing;
  std::uint64_t bits = 0;  // an integer's magnitude, or else a double

  bool is_number() const { return kind != missing && kind != text; }
  bool is_integer() const { return kind == positive || kind == negative; }
  double as_real() const { return same_bits<double>(bits); }
  Int128 as_integer() const { return kind == negative ? -Int128{bits} : Int128{bits}; }

  void put(const Output& out, Index at) const {
    if (kind == missing) return out.put_missing(at);
    if (!is_integer()) return out.put(at, as_real());
    if (!is_float(out.type) || bits >> 53 != 0) return out.put(at, as_integer());
    out.put(at, std::copysign(static_cast<double>(bits), kind == negative ? -1.0 : 1.0));
  }
};

// Removes the sign, and returns whether it was a minus.
bool take_sign(std::string_view& text);

// The decimal mark is a point.
Cell parse_cell(std::string_view text);

// Whether float64 holds this integer exactly. `text` is what `cell` was parsed from, here and below.
bool fits_float64(Cell cell, std::string_view text);

// A cell that `type` takes as it would take the text itself, so that going through float64 is no second rounding.
Cell prepare_for(Type type, Cell cell, std::string_view text);

}  // namespace shardrun::importing
