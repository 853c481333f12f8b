// What an array is, apart from its values.
#pragma once

#include <functional>
#include <optional>

#include "array/packing.hpp"
#include "core/region.hpp"

namespace shardrun {

// The positions along one axis, such as times or latitudes.
struct Coordinate {
  Type type = Type::f64;
  std::vector<long double> values;  // a long double holds every 64-bit integer; a missing value is NaN
  std::string units;
  std::string calendar;

  // Appends the next stretch of the axis. Returns false if that is absent or counts in other units.
  bool extend(const std::optional<Coordinate>& next);
};

struct Schema {
  Shape shape;
  // The types and the marks for missing values. Files that are joined may differ in them, so there is one of each kind.
  std::vector<Packing> packings;
  std::string units;  // empty if unknown

  // The next two may open files, so only the commands that need them call them. They involve no other rank.
  // One name for each axis, which is empty if the axis has none.
  std::function<std::vector<std::string>()> dimension_names;
  // The coordinate of some indices of an axis, if it has one.
  std::function<std::optional<Coordinate>(std::size_t axis, Range indices)> coordinate = [](std::size_t, Range) {
    return std::optional<Coordinate>();
  };

  Index rows() const { return rows_of(shape); }
  Index columns() const { return columns_of(shape); }
  // NumPy's result type of all the values.
  Type value_type() const;
};

}  // namespace shardrun
