// Ticks at round dates, in any calendar.
#pragma once

#include "array/calendar.hpp"
#include "report/axis.hpp"

namespace shardrun::report {

// The date at a place on an axis. It never falls as the place rises.
using DateAt = std::function<std::optional<DateTime>(Number)>;

std::string month_text(const DateTime& date);  // 1990-01

// Gives nothing if the axis has no dates, or is shorter than a second.
std::optional<Ticks> date_ticks(const Axis& axis, const DateAt& date_at, bool has_only_months);

}  // namespace shardrun::report
