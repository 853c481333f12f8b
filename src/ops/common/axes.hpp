// The option --axis, and what an output keeps of its input's axes.
#pragma once

#include "formats/dimension.hpp"
#include "ops/common/option.hpp"

namespace shardrun {

// One entry for each axis of an input.
using AxisSet = std::vector<bool>;

// The default of the operations whose --axis names the features.
inline constexpr const char* all_but_first_axis = "1:";

// Checks what can be checked before the input is open, and keeps the text.
ValueType<std::string> takes_axes();

template <class Part>
Option axis_option(std::string Part::* field, const std::string& help, const std::string& fallback = "all") {
  return option("axis", field, takes_axes(), help, fallback);
}

// The axes that the text names. Its errors list the axes that there are.
AxisSet resolve_axes(const std::string& text, const Input& input);

AxisSet other_axes(AxisSet axes);
std::vector<Index> numbers_of(const AxisSet& axes);
Shape lengths_of(const Shape& shape, const AxisSet& kept);

// For a message: "0 time (12), 1 lat (73) and 2 lon (144)".
std::string describe_axes(const Input& input);

// One for each axis that is kept. Their coordinates are read on demand, for as long as the input stays in place.
std::vector<Dimension> dimensions_of(const Input& input, const AxisSet& kept);
std::vector<Dimension> dimensions_of(const Input& input);

// For a result in the input's own units, such as a sum or a maximum. Those of dates are left out, as they would need
// their calendar, and a sum of dates is no date.
std::string units_of(const Input& input);

}  // namespace shardrun
