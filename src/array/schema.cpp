#include "array/schema.hpp"

#include <algorithm>

#include "array/calendar.hpp"
#include "array/units.hpp"

namespace shardrun {

Coordinate Coordinate::part(Range indices) const {
  return {.type = type,
          .values = {values.begin() + indices.begin, values.begin() + indices.end},
          .units = units,
          .calendar = calendar,
          .attributes = attributes};
}

bool Coordinate::convert_to(const std::string& new_units, const std::string& new_calendar) {
  if (units == new_units && calendar == new_calendar) return true;
  const auto from = TimeScale::parse(units, calendar);
  const auto to = TimeScale::parse(new_units, new_calendar);
  if (from && to) {
    if (!from->shares_days_with(*to)) return false;
    if (from != to) {
      for (long double& value : values) {
        const auto instant = from->instant_of(value, type);
        value = instant ? to->value_at(*instant) : NAN;
      }
      if (is_float(type)) type = Type::f64;
    }
  } else if (!units_agree(units, new_units)) {
    const auto factor = conversion_factor(units, new_units);
    if (!factor) return false;
    for (long double& value : values) value *= *factor;
    type = Type::f64;
  }
  if (!is_float(type) && from != to) {
    const bool are_whole = std::ranges::none_of(values, [](long double value) { return value > std::floor(value); });
    type = are_whole ? Type::i64 : Type::f64;
  }
  units = new_units;
  calendar = new_calendar;
  return true;
}

void Coordinate::widen_to(Type wider) {
  // In the wider type, a time that float32 had rounded would no longer be seen to stand for a whole hour.
  const auto scale = is_float(type) && type != wider ? TimeScale::parse(units, calendar) : std::nullopt;
  for (long double& value : values) {
    if (const auto instant = scale ? scale->instant_of(value, type) : std::nullopt) value = scale->value_at(*instant);
    value = rounded_to(wider, value);
  }
  type = wider;
}

void Coordinate::join_to(const Coordinate& scale) {
  if (type == scale.type && units == scale.units && calendar == scale.calendar) return;
  convert_to(scale.units, scale.calendar);
  widen_to(scale.type);
}

std::string Coordinate::text_at(std::size_t index) const {
  const long double value = values[index];
  std::string number = fmt::format("{:.0f}", value);
  if (is_float(type))
    number = type == Type::f64 ? fmt::to_string(static_cast<double>(value)) : fmt::to_string(static_cast<float>(value));
  const auto scale = TimeScale::parse(units, calendar);
  if (const auto date = scale ? scale->date_of(value, type) : std::nullopt) return date->text();
  return units.empty() ? number : number + ' ' + units;
}

std::string Coordinate::scale_text() const {
  return fmt::format("\"{}\"{}", units, calendar.empty() ? "" : fmt::format(" (calendar {})", calendar));
}

bool Coordinate::extend(const std::optional<Coordinate>& next) {
  if (!next) return false;
  if (values.empty()) {
    *this = *next;
    return true;
  }
  type = promote(type, next->type);
  origin.clear();
  values.insert(values.end(), next->values.begin(), next->values.end());
  return next->units == units && next->calendar == calendar;
}

std::vector<long double> numbers_in(const View& view) {
  std::vector<long double> numbers(view.size());
  with_type(view.type, [&]<class T>(T) {
    std::transform(view.as<T>(), view.as<T>() + view.size(), numbers.begin(), [&](T value) {
      return view.missing.is(value) ? std::numeric_limits<long double>::quiet_NaN() : static_cast<long double>(value);
    });
  });
  return numbers;
}

void store_numbers(std::span<const long double> numbers, const Packing& packing, void* to, const std::string& name) {
  const Missing missing = packing.missing();
  with_kernel_type(packing.type(), [&]<class T>(T) {
    std::ranges::transform(numbers, static_cast<T*>(to), [&](long double number) {
      if (std::is_same_v<T, std::int64_t> && (number < -0x1p63L || number >= 0x1p63L))
        throw bad_input("overflow: a time of {} does not fit int64 in the units of those beside it", name);
      return std::isnan(number) ? missing.value<T>() : static_cast<T>(number);
    });
  });
}

Type Schema::value_type() const {
  // Floats come first: int8 and uint8 each fit float16, though their own result type would not.
  Type type = std::ranges::max(packings, {}, &Packing::value_type).value_type();
  for (const Packing& packing : packings) type = promote(type, packing.value_type());
  return type;
}

}  // namespace shardrun
