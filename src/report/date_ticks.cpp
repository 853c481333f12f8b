#include "report/date_ticks.hpp"

#include <fmt/format.h>

namespace shardrun::report {
namespace {

enum class TimeUnit { second, day, month, year };

// The time from one tick to the next.
struct Period {
  TimeUnit unit;
  Index length;

  // Rises at the start of each period. Days count from the first of the month, whose last period takes the odd days.
  Number number_of(const DateTime& date) const {
    const Number months = date.year * 12.0L + date.month - 1;
    switch (unit) {
      case TimeUnit::year: return std::floor(static_cast<Number>(date.year) / length);
      case TimeUnit::month: return std::floor(months / length);
      case TimeUnit::day:
        return months * 31 + (length == 1 ? date.day - 1 : std::min((date.day - 1) / length, 30 / length - 1));
      case TimeUnit::second: break;
    }
    return std::floor(((months * 31 + date.day) * 86400 + date.hour * 3600 + date.minute * 60 + date.second) / length);
  }

  std::string label_of(const DateTime& date) const {
    if (unit == TimeUnit::year) return fmt::to_string(date.year);
    if (unit == TimeUnit::month) return month_text(date);
    if (date.hour + date.minute + date.second == 0) return date.text();
    return fmt::format(fmt::runtime(length < 60 ? "{:02}:{:02}:{:02}" : "{:02}:{:02}"), date.hour, date.minute,
                       date.second);
  }

  // A longer label needs more room.
  std::size_t most_ticks() const { return unit == TimeUnit::year ? 8 : unit == TimeUnit::month ? 6 : 5; }
};

std::vector<Period> periods_from_shortest(bool has_only_months) {
  std::vector<Period> periods;
  const auto add = [&](TimeUnit unit, std::initializer_list<Index> lengths) {
    for (const Index length : lengths) periods.push_back({unit, length});
  };
  if (!has_only_months) {
    add(TimeUnit::second, {1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200});
    add(TimeUnit::day, {1, 2, 5, 10, 15});
  }
  add(TimeUnit::month, {1, 2, 3, 6});
  for (Index power = 1; power <= 10'000'000'000; power *= 10) add(TimeUnit::year, {power, 2 * power, 5 * power});
  return periods;
}

// The starts of periods on an axis, or the first few if there are too many. Bisection finds them in any calendar.
std::vector<Tick> starts_of(Period period, Extent extent, const DateAt& date_at) {
  constexpr int halvings = 64;
  const auto number_at = [&](Number place) { return period.number_of(*date_at(place)); };
  std::vector<Tick> ticks;
  while (ticks.size() <= period.most_ticks() && number_at(extent.low) < number_at(extent.high)) {
    const Number current = number_at(extent.low);
    Extent around = extent;
    for (int i = 0; i < halvings; ++i)
      (number_at(around.middle()) > current ? around.high : around.low) = around.middle();
    ticks.push_back({around.high, period.label_of(*date_at(around.high))});
    extent.low = around.high;
  }
  return ticks;
}

}  // namespace

std::string month_text(const DateTime& date) { return fmt::format("{:04}-{:02}", date.year, date.month); }

std::optional<Ticks> date_ticks(const Axis& axis, const DateAt& date_at, bool has_only_months) {
  // Some units of time give no date for some numbers, as "day as %Y%m%d.%f" does for the 40th of a month.
  bool has_gaps = false;
  const DateAt checked_date_at = [&](Number place) {
    const auto date = date_at(place);
    has_gaps |= !date;
    return std::optional(date.value_or(DateTime{}));
  };
  for (const Period period : periods_from_shortest(has_only_months)) {
    Ticks ticks{starts_of(period, axis.extent, checked_date_at), axis.title};
    if (has_gaps || ticks.marks.empty()) break;
    if (ticks.marks.size() > period.most_ticks()) continue;
    if (period.unit == TimeUnit::second) {
      const DateTime first = *date_at(ticks.marks.front().value);
      ticks.title += fmt::format(", from {}-{:02}", month_text(first), first.day);
    }
    return ticks;
  }
  return {};
}

}  // namespace shardrun::report
