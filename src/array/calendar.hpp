// Times as the CF conventions write them: a count of some unit since an epoch, in one of six calendars.
#pragma once

#include <optional>
#include <string>

#include "kernels/types.hpp"

namespace shardrun {

// `standard` is Julian up to 4 October 1582, and Gregorian from the next day, which is 15 October.
enum class Calendar : std::uint8_t { standard, proleptic_gregorian, julian, no_leap, all_leap, days_360 };

// In UTC. Months and days count from 1. The standard and Julian calendars have no year 0 unless the epoch is in it.
struct DateTime {
  Index year = 1;
  int month = 1;
  int day = 1;
  int day_of_year = 1;
  int hour = 0;
  int minute = 0;
  int second = 0;

  std::string text() const;  // "1990-01-15", or "1990-01-15 06:00:00"
};

using TimeField = Index (*)(const DateTime& time);

// Nanoseconds from a fixed day of a calendar. The three calendars of the real world share that day.
using Instant = Int128;

// What the numbers of a time coordinate mean.
class TimeScale {
 public:
  // Nothing unless the units count from an epoch, as "hours since 1900-01-01" does, and both texts can be read.
  static std::optional<TimeScale> parse(const std::string& units, const std::string& calendar);
  // The same, but it throws an error that says what is wrong with the coordinate `name`.
  static TimeScale of(const std::string& units, const std::string& calendar, const std::string& name);

  // Nothing for NaN, which marks a missing time, and for a time more than 10^10 years from the epoch. A value that was
  // stored as a float of `type`, and is a rounding away from a whole hour, minute or second, stands for that.
  std::optional<Instant> instant_of(long double value, Type type) const;
  std::optional<DateTime> date_of(long double value, Type type) const;
  DateTime date_at(Instant instant) const;
  long double value_at(Instant instant) const;

  // Whether the instants of both can be compared.
  bool shares_days_with(const TimeScale& other) const;
  bool operator==(const TimeScale&) const = default;

 private:
  enum class Count : std::uint8_t { nanoseconds, months, digits };  // digits are CDO's "day as %Y%m%d.%f"

  // The start of the step that a whole value stands for.
  Instant start_of(Int128 whole) const;

  Calendar calendar_ = Calendar::standard;
  bool has_year_zero_ = true;
  Count count_ = Count::nanoseconds;
  Index unit_ = 1;  // in nanoseconds or months
  Instant epoch_ = 0;
};

// Whether values in these units are dates, even if the epoch cannot be read.
bool are_dates(const std::string& units);
// The units of the difference of two such dates, such as "hours". Empty unless they count from an epoch.
std::string unit_of_dates(const std::string& units);

}  // namespace shardrun
