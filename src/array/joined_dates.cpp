#include "array/joined_dates.hpp"

#include "array/units.hpp"

namespace shardrun {

bool JoinedDates::add(const Part& part) {
  Coordinate own = part.scale();
  if (scale_.units.empty() && are_dates(own.units))
    std::tie(scale_.units, scale_.calendar) = std::tie(own.units, own.calendar);
  const bool is_as_first = own.units == scale_.units && own.calendar == scale_.calendar;
  if (!is_as_first && !scale_.units.empty() && declares_units(own.units)) {
    const auto from = TimeScale::parse(own.units, own.calendar);
    const auto to = TimeScale::parse(scale_.units, scale_.calendar);
    differ_ |= from != to;
    // If these two stay whole numbers, all do.
    own.values = {0, 1};
    if (!from || !to || !own.convert_to(scale_.units, scale_.calendar)) {
      clash_ = true;
      return false;
    }
  }
  if (is_float(own.type)) scale_.type = Type::f64;
  return true;
}

Recoding Recoding::to_scale(const Coordinate& scale) {
  return {Packing(scale.type, {}, false, true), [scale](const Part&, Coordinate& values) { values.join_to(scale); }};
}

Recoding Recoding::to_field(TimeField field) {
  return {Packing(Type::i64, {}, false, true),
          [field](const Part& part, Coordinate& values) { take_field(field, values, part.name()); }};
}

void Recoding::overwrite(const Part& part, void* values, Index count) const {
  Coordinate own = part.scale();
  own.values = numbers_in({values, part.packing.type(), 1, count, part.packing.missing()});
  apply(part, own);
  store_numbers(own.values, packing, values, part.name());
}

void take_field(TimeField field, Coordinate& times, const std::string& name) {
  const TimeScale scale = TimeScale::of(times.units, times.calendar, name);
  for (long double& number : times.values) {
    const auto time = scale.date_of(number, times.type);
    if (!time && !std::isnan(number)) throw bad_input("{} has the value {}, which is no date", name, number);
    if (time) number = static_cast<long double>(field(*time));
  }
}

}  // namespace shardrun
