// What an array is, apart from its values.
#pragma once

#include <functional>
#include <map>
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
  std::map<std::string, std::string> attributes;  // those that describe it, such as standard_name and key
  // Equal for stretches of the same stored arrays, which then need not be compared in full. Empty if unknown.
  std::string origin;

  Coordinate part(Range indices) const;
  // Gives the values in other units, or from another epoch. Returns false, and changes nothing, if that cannot be done.
  bool convert_to(const std::string& new_units, const std::string& new_calendar);
  // Gives the values a type that holds at least as much as their own.
  void widen_to(Type wider);
  // Both, for a scale to which they can be converted.
  void join_to(const Coordinate& scale);
  // For messages: the units with any calendar; and one value, as a date if it is a time.
  std::string scale_text() const;
  std::string text_at(std::size_t index) const;
  // Appends the next stretch of the axis. Returns false if that is absent or counts in other units.
  bool extend(const std::optional<Coordinate>& next);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(type, values, units, calendar, attributes, origin);
  }
};

// The values of a tile on the host, of which the missing ones are NaN.
std::vector<long double> numbers_in(const View& view);
// The other way round, into a packing of a 64-bit type. Throws if a number of the array `name` does not fit.
void store_numbers(std::span<const long double> numbers, const Packing& packing, void* to, const std::string& name);

struct Schema {
  Shape shape;
  // The types and the marks for missing values. Files that are joined may differ in them, so there is one of each kind.
  std::vector<Packing> packings;
  std::string units;  // empty if unknown

  // The next three may open files, so only the commands that need them call them. They involve no other rank.
  // One name for each axis, which is empty if the axis has none.
  std::function<std::vector<std::string>()> dimension_names;
  // The coordinate of some indices of an axis, if it has one.
  std::function<std::optional<Coordinate>(std::size_t axis, Range indices)> coordinate = [](std::size_t, Range) {
    return std::optional<Coordinate>();
  };
  // The name of each index of an axis, such as the headings of columns. Empty if they have none.
  std::function<std::vector<std::string>(std::size_t axis)> labels = [](std::size_t) {
    return std::vector<std::string>();
  };

  Index rows() const { return rows_of(shape); }
  Index columns() const { return columns_of(shape); }
  // NumPy's result type of all the values.
  Type value_type() const;
};

}  // namespace shardrun
