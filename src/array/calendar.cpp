#include "array/calendar.hpp"

#include <array>
#include <cmath>

#include "array/text_cursor.hpp"
#include "array/units.hpp"
#include "core/error.hpp"

namespace shardrun {
namespace {

constexpr Index ns_a_second = 1'000'000'000;
constexpr Index ns_a_minute = 60 * ns_a_second;
constexpr Index ns_an_hour = 60 * ns_a_minute;
constexpr Index ns_a_day = 24 * ns_an_hour;

template <class Integer>
Integer floor_div(Integer dividend, Index divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

// Here the year before 1 is 0 in every calendar.
struct CivilDay {
  Index year = 0;
  Index month = 1;
  Index day = 1;

  auto operator<=>(const CivilDay&) const = default;
};

constexpr CivilDay last_julian_day{1582, 10, 4};
constexpr CivilDay first_gregorian_day{1582, 10, 15};

// Days count from 1 January of the Gregorian year 0, which is two days after that of the Julian one.
Index first_day_of_year(Index year, Calendar calendar) {
  const auto multiples_before = [&](Index period) { return floor_div(year + period - 1, period); };
  switch (calendar) {
    case Calendar::days_360: return 360 * year;
    case Calendar::no_leap: return 365 * year;
    case Calendar::all_leap: return 366 * year;
    case Calendar::julian: return 365 * year + multiples_before(4) - 2;
    default: return 365 * year + multiples_before(4) - multiples_before(100) + multiples_before(400);
  }
}

Index days_before_month(Index month, Index days_in_year) {
  constexpr std::array usual{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  return days_in_year == 360 ? 30 * (month - 1) : usual.at(month - 1) + (month > 2 ? days_in_year - 365 : 0);
}

Index day_number(const CivilDay& date, Calendar calendar) {
  if (calendar == Calendar::standard && date <= last_julian_day) calendar = Calendar::julian;
  const Index first = first_day_of_year(date.year, calendar);
  return first + days_before_month(date.month, first_day_of_year(date.year + 1, calendar) - first) + date.day - 1;
}

CivilDay civil_day(Index number, Calendar calendar) {
  if (calendar == Calendar::standard && number < day_number(first_gregorian_day, calendar)) calendar = Calendar::julian;
  // Every calendar repeats after 400 years, so this guess is a year off at most.
  Index year = floor_div(number * 400, first_day_of_year(400, calendar) - first_day_of_year(0, calendar));
  if (first_day_of_year(year, calendar) > number) --year;
  if (first_day_of_year(year + 1, calendar) <= number) ++year;
  const Index before = number - first_day_of_year(year, calendar);
  const Index length = first_day_of_year(year + 1, calendar) - first_day_of_year(year, calendar);
  Index month = before / 31 + 1;
  if (month < 12 && days_before_month(month + 1, length) <= before) ++month;
  return {year, month, before - days_before_month(month, length) + 1};
}

bool is_in_calendar(const CivilDay& date, Calendar calendar) {
  return date.month >= 1 && date.month <= 12 && civil_day(day_number(date, calendar), calendar) == date;
}

Index day_at(Instant instant) { return static_cast<Index>(floor_div(instant, ns_a_day)); }

CivilDay day_in_digits(Index digits) { return {digits / 10000, digits / 100 % 100, digits % 100}; }

std::optional<Calendar> calendar_named(const std::string& text) {
  using enum Calendar;
  constexpr std::pair<std::string_view, Calendar> names[]{
      {"", standard},     {"standard", standard}, {"gregorian", standard},
      {"utc", standard},  {"tai", standard},      {"prolepticgregorian", proleptic_gregorian},
      {"julian", julian}, {"noleap", no_leap},    {"iso8601", proleptic_gregorian},
      {"365", no_leap},   {"allleap", all_leap},  {"366", all_leap},
      {"360", days_360}};
  std::string name = lower_case(text);
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  if (name.size() > 3 && (name.substr(3) == "day" || name.substr(3) == "days")) name.resize(3);
  const auto* found = std::ranges::find(names, name, &std::pair<std::string_view, Calendar>::first);
  return found == std::end(names) ? std::nullopt : std::optional(found->second);
}

// Reads the text after "since", which is in lower case.
class EpochReader {
 public:
  explicit EpochReader(std::string_view text) : text_(text) {
    text_.skip_spaces();
    read_date();
    if (!text_.take_all_of(" \t_t").empty() && text_.is_at_digit()) nanoseconds = read_clock();
    read_zone();
  }

  bool is_sound() const { return is_sound_ && text_.is_at_end(); }

  CivilDay date;
  Index nanoseconds = 0;  // from the start of that day in UTC

 private:
  Index number_in(std::string_view digits, Index most = 999'999'999) {
    const bool is_number = !digits.empty() && digits.size() <= 9;
    const Index number = is_number ? std::stol(std::string(digits)) : 0;
    is_sound_ &= is_number && number <= most;
    return number;
  }

  void read_date() {
    const Index sign = text_.take("-") ? -1 : 1;
    const std::string_view digits = text_.take_digits();
    date.year = sign * number_in(digits);
    if (!text_.take_one_of("-/")) {
      if (digits.size() == 8) date = day_in_digits(date.year);
    } else if (text_.is_at_digit()) {
      date.month = number_in(text_.take_digits());
      if (text_.take_one_of("-/")) date.day = number_in(text_.take_digits());
    } else {  // Ferret writes 15-jan-1901.
      const std::string name = fmt::format("-{}-", text_.take_until("-"));
      const auto place = std::string_view("-jan-feb-mar-apr-may-jun-jul-aug-sep-oct-nov-dec-").find(name);
      is_sound_ &= place != std::string_view::npos && text_.take("-");
      date = {number_in(text_.take_digits()), static_cast<Index>(place / 4 % 12) + 1, date.year};
    }
  }

  // H[:M[:S[.F]]], or HHMM[SS[.F]].
  Index read_clock() {
    TextCursor packed(text_.take_digits());
    const Index hours = number_in(packed.take_first(2 - packed.rest().size() % 2), 24);
    const auto next = [&]() -> Index {
      if (!packed.is_at_end()) return number_in(packed.take_first(2), 60);
      return text_.take(":") ? number_in(text_.take_digits(), 60) : 0;
    };
    const Index minutes = next();
    const Index seconds = next();
    is_sound_ &= packed.is_at_end();
    std::string fraction(text_.take(".") ? text_.take_digits() : "");
    fraction.resize(9, '0');
    return hours * ns_an_hour + minutes * ns_a_minute + seconds * ns_a_second + number_in(fraction);
  }

  void read_zone() {
    const auto skip_name = [&] {
      text_.take_all_of(" (");
      for (const char* name : {"utc", "gmt", "ut", "z"}) text_.take(name);
      text_.take_all_of(" )");
    };
    skip_name();
    const bool is_west = text_.take("-");
    if (is_west || text_.take("+") || text_.is_at_digit()) nanoseconds += is_west ? read_clock() : -read_clock();
    skip_name();
  }

  TextCursor text_;
  bool is_sound_ = true;
};

// The unit and the epoch of units in lower case.
std::optional<std::pair<std::string, std::string>> split_at_since(const std::string& units) {
  for (const std::string_view word : {" since ", " after ", " from ", " ref ", "@"}) {
    if (const auto at = units.find(word); at != std::string::npos)
      return std::pair{units.substr(0, at), units.substr(at + word.size())};
  }
  return {};
}

// How many nanoseconds a float may lie from the time that its writer meant.
long double rounding_of(long double value, Type type, long double unit) {
  const int digits = type == Type::f64 ? 53 : 24;
  const long double spacing = value == 0 ? 0 : std::ldexp(unit, std::ilogb(value) + 1 - digits);
  // Arithmetic adds to the rounding of the value itself, but 23:59:59 is never taken for midnight on that account.
  return std::max({spacing / 2, std::min(2 * spacing, ns_a_second / 4.0L), std::min(1500.0L, unit / 1000.0L)});
}

}  // namespace

std::string DateTime::text() const {
  const std::string date = fmt::format("{:04}-{:02}-{:02}", year, month, day);
  return hour + minute + second == 0 ? date : fmt::format("{} {:02}:{:02}:{:02}", date, hour, minute, second);
}

bool are_dates(const std::string& units) {
  const std::string text = lower_case(units);
  // The other words for "since" need a time and an epoch, or "degrees from north" would be a date.
  return text.find(" since ") != std::string::npos || text.starts_with("day as ") || TimeScale::parse(units, "");
}

std::string unit_of_dates(const std::string& units) {
  const auto halves = split_at_since(lower_case(units));
  return halves ? halves->first : "";
}

std::optional<TimeScale> TimeScale::parse(const std::string& units, const std::string& calendar) {
  const std::string text = lower_case(units);
  const auto halves = split_at_since(text);
  if (!halves && text != "day as %y%m%d.%f") return {};
  const auto named = calendar_named(calendar);
  if (!named) return {};
  TimeScale scale;
  scale.calendar_ = *named;
  if (!halves) {
    scale.count_ = Count::digits;
    return scale;
  }

  if (const auto nanoseconds = conversion_factor(halves->first, "ns")) {
    if (!(*nanoseconds > 0.99L && *nanoseconds < 1e18L)) return {};
    scale.unit_ = std::llround(*nanoseconds);
  } else if (const auto months = conversion_factor(halves->first, "month")) {
    if (!(*months > 0.99L && *months < 1e8L)) return {};
    scale.count_ = Count::months;
    scale.unit_ = std::llround(*months);
  } else {
    return {};
  }

  EpochReader epoch(halves->second);
  scale.has_year_zero_ = (*named != Calendar::standard && *named != Calendar::julian) || epoch.date.year == 0;
  if (!scale.has_year_zero_ && epoch.date.year < 0) ++epoch.date.year;
  if (!epoch.is_sound() || !is_in_calendar(epoch.date, *named)) return {};
  scale.epoch_ = Instant{day_number(epoch.date, *named)} * ns_a_day + epoch.nanoseconds;
  return scale;
}

TimeScale TimeScale::of(const std::string& units, const std::string& calendar, const std::string& name) {
  if (const auto scale = parse(units, calendar)) return *scale;
  if (!calendar_named(calendar)) {
    throw bad_input(
        "{} has the calendar \"{}\", which is none of standard, gregorian, proleptic_gregorian, julian, noleap, "
        "365_day, all_leap, 366_day and 360_day",
        name, calendar);
  }
  throw bad_input("{} holds no dates: it has {}, where dates need units such as \"days since 1990-01-01\"{}", name,
                  units.empty() ? "no units" : fmt::format("the units \"{}\"", units),
                  calendar.empty() ? "" : fmt::format(" with a day of the calendar {}", calendar));
}

Instant TimeScale::start_of(Int128 whole) const {
  if (count_ == Count::nanoseconds) return epoch_ + whole * unit_;
  if (count_ == Count::digits)
    return Instant{day_number(day_in_digits(static_cast<Index>(whole)), calendar_)} * ns_a_day;
  // Months and years are those of the calendar, whatever their lengths.
  const CivilDay epoch = civil_day(day_at(epoch_), calendar_);
  const Index months = 12 * epoch.year + epoch.month - 1 + static_cast<Index>(whole) * unit_;
  const auto first_day = [&](Index month) {
    return day_number({floor_div(month, 12), month - 12 * floor_div(month, 12) + 1, 1}, calendar_);
  };
  const Index day = std::min(first_day(months) + epoch.day, first_day(months + 1)) - 1;
  return epoch_ + Instant{day - day_at(epoch_)} * ns_a_day;
}

std::optional<Instant> TimeScale::instant_of(long double value, Type type) const {
  constexpr long double most_years = 1e10;
  const long double most = count_ == Count::nanoseconds ? most_years * 365 * ns_a_day : most_years * 12;
  if (!(std::abs(value) * unit_ <= most)) return {};
  const long double floor = std::floor(value);
  const auto whole = static_cast<Int128>(floor);
  if (count_ == Count::digits && !is_in_calendar(day_in_digits(static_cast<Index>(whole)), calendar_)) return {};
  const Instant start = start_of(whole);
  if (!is_float(type)) return start;

  const auto step = static_cast<long double>(count_ == Count::digits ? ns_a_day : start_of(whole + 1) - start);
  const Instant instant = start + static_cast<Int128>(std::round((value - floor) * step));
  const long double rounding = rounding_of(value, type, step);
  for (const Index period : {ns_an_hour, ns_a_minute, ns_a_second}) {
    const Instant nearest = floor_div(instant + period / 2, period) * period;
    if (std::abs(static_cast<Index>(nearest - instant)) <= rounding) return nearest;
  }
  return instant;
}

std::optional<DateTime> TimeScale::date_of(long double value, Type type) const {
  const auto instant = instant_of(value, type);
  return instant ? std::optional(date_at(*instant)) : std::nullopt;
}

DateTime TimeScale::date_at(Instant instant) const {
  const Index number = day_at(instant);
  const CivilDay date = civil_day(number, calendar_);
  const auto seconds = static_cast<int>(static_cast<Index>(instant - Instant{number} * ns_a_day) / ns_a_second);
  return {.year = has_year_zero_ || date.year > 0 ? date.year : date.year - 1,
          .month = static_cast<int>(date.month),
          .day = static_cast<int>(date.day),
          .day_of_year = static_cast<int>(number - day_number({date.year, 1, 1}, calendar_) + 1),
          .hour = seconds / 3600,
          .minute = seconds / 60 % 60,
          .second = seconds % 60};
}

long double TimeScale::value_at(Instant instant) const {
  Int128 whole = 0;
  if (count_ == Count::nanoseconds) {
    whole = floor_div(instant - epoch_, unit_);
  } else if (const CivilDay date = civil_day(day_at(instant), calendar_); count_ == Count::digits) {
    whole = date.year * 10000 + date.month * 100 + date.day;
  } else {
    const CivilDay epoch = civil_day(day_at(epoch_), calendar_);
    whole = floor_div(12 * (date.year - epoch.year) + date.month - epoch.month, unit_);
    if (start_of(whole) > instant) --whole;
  }
  const Instant start = start_of(whole);
  const auto step = static_cast<long double>(count_ == Count::digits ? ns_a_day : start_of(whole + 1) - start);
  return static_cast<long double>(whole) + static_cast<long double>(instant - start) / step;
}

bool TimeScale::shares_days_with(const TimeScale& other) const {
  return calendar_ == other.calendar_ || std::max(calendar_, other.calendar_) <= Calendar::julian;
}

}  // namespace shardrun
