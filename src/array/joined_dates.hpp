// Data sets of dates that are joined by rows, each of which may have an epoch and a unit of its own.
#pragma once

#include "array/calendar.hpp"
#include "array/part.hpp"

namespace shardrun {

// Finds the scale in which all of them can be given. It takes the parts in order.
class JoinedDates {
 public:
  // Returns false if the part's dates cannot be converted to those before it.
  bool add(const Part& part);

  // The units and the calendar of the first part that has dates, in a type that holds those of all.
  const Coordinate& scale() const { return scale_; }
  bool need_conversion() const { return differ_ && !clash_; }
  bool clash() const { return clash_; }

 private:
  Coordinate scale_{.type = Type::i64};
  bool differ_ = false;
  bool clash_ = false;
};

// What a part's values are read as, in place of its own numbers. NaN stands for a missing one.
struct Recoding {
  Packing packing;
  std::function<void(const Part& part, Coordinate& values)> apply;

  static Recoding to_scale(const Coordinate& scale);
  // A field, such as the month, in each part's own calendar.
  static Recoding to_field(TimeField field);

  // Overwrites values that the part's packing has unpacked. The buffer has room for the results.
  void overwrite(const Part& part, void* values, Index count) const;
};

// Replaces each of the times of the array `name` with a field of it.
void take_field(TimeField field, Coordinate& times, const std::string& name);

}  // namespace shardrun
