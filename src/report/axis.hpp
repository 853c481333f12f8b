// The range and the ticks of one side of a plot.
#pragma once

#include <functional>
#include <string>

#include "report/number.hpp"

namespace shardrun::report {

struct Tick {
  Number value;
  std::string label;
};

struct Ticks {
  std::vector<Tick> marks;
  std::string title;  // the axis's title, followed by any offset that was subtracted to keep the labels short
};

struct Axis {
  std::string title;
  Extent extent;
  bool is_whole = false;  // ticks fall on whole numbers
  bool is_reversed = false;
  // Replaces the ticks at round numbers. It is told about how many there is room for.
  std::function<Ticks(const Axis&, int most)> ticks;

  // An axis that covers the values with a margin. It has some width even if all values are equal.
  static Axis around(std::string title, Extent values, bool is_whole = false);
  static Axis from_zero(std::string title, Number most, bool is_whole = false);

  Number fraction_of(Number value) const {
    return (is_reversed ? extent.high - value : value - extent.low) / extent.span();
  }
};

Ticks ticks_of(const Axis& axis, int most);
// For an axis whose places are the logarithms of the values, to base 10.
Ticks logarithmic_ticks(const Axis& axis, int most);

// The first of 1, 2, 5, 10, ... times a power of ten that reaches `least`.
Number round_step(Number least);

}  // namespace shardrun::report
