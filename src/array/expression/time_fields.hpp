// The whole numbers that an expression can take of a time, as in time.month.
#pragma once

#include <array>
#include <map>

#include "array/calendar.hpp"

namespace shardrun::expression {

// The seasons from 1 to 4.
inline constexpr std::array season_names{"DJF", "MAM", "JJA", "SON"};

inline const std::map<std::string, TimeField>& time_fields() {
  using Time = const DateTime&;
  static const std::map<std::string, TimeField> all{
      {"year", [](Time time) -> Index { return time.year; }},
      {"month", [](Time time) -> Index { return time.month; }},
      {"season", [](Time time) -> Index { return time.month % 12 / 3 + 1; }},  // 1 is December to February
      {"yearmonth", [](Time time) -> Index { return time.year * 100 + time.month; }},
      {"date", [](Time time) -> Index { return (time.year * 100 + time.month) * 100 + time.day; }},
      {"day", [](Time time) -> Index { return time.day; }},
      {"dayofyear", [](Time time) -> Index { return time.day_of_year; }},
      {"hour", [](Time time) -> Index { return time.hour; }},
      {"minute", [](Time time) -> Index { return time.minute; }},
      {"second", [](Time time) -> Index { return time.second; }}};
  return all;
}

}  // namespace shardrun::expression
