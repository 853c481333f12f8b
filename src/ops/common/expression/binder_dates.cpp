// The part of the Binder that gives dates one epoch and one unit where an expression adds, compares or chooses them.
#include <ranges>

#include "array/expression/functions.hpp"
#include "array/units.hpp"
#include "ops/common/expression/binder.hpp"

namespace shardrun::expression {
namespace {

// Whether the arguments must count alike.
bool sets_side_by_side(const Node& node) {
  return node.kind == Node::Kind::comparison ||
         (node.text != masking_function && functions().at(node.text).units != Units::never);
}

bool count_alike(const Coordinate& one, const Coordinate& other) {
  if (one.units == other.units && one.calendar == other.calendar) return true;
  const auto scale = TimeScale::parse(one.units, one.calendar);
  return scale && scale == TimeScale::parse(other.units, other.calendar);
}

// In seconds. A month has no fixed length, so it counts as the longest.
long double length_of(const std::string& unit) { return conversion_factor(unit, "s").value_or(infinity); }

}  // namespace

void Binder::convert_argument(const Node& node, std::size_t number, Coordinate from, const Coordinate& to) {
  const Facts& facts = facts_[number];
  const Compiled compiled = compile_alone(number);
  if (from.type != Type::f32) from.type = compiled.source->schema().value_type();
  const Named* converted = scope_.converted(compiled.source, facts.frame, from, to);
  if (converted == nullptr) {
    throw node.place.mistake(fmt::format("{} is in {}, which cannot be converted to {}", facts.frame.owner,
                                         from.scale_text(), to.scale_text()));
  }
  facts_[number] = facts_of(*converted);
}

// The finest of their units keeps whole numbers whole.
Coordinate Binder::align_dates(const Node& node, const std::vector<std::size_t>& dates) {
  const auto unit_length = [&](std::size_t number) {
    return length_of(unit_of_dates(facts_[number].timing->scale.units));
  };
  Coordinate common = facts_[std::ranges::min(dates, {}, unit_length)].timing->scale;
  common.type = Type::f64;
  if (dates.size() == 1) return common;
  // The digits of two dates can be compared, but not subtracted.
  if (node.text == "-" && unit_of_dates(common.units).empty()) common.units = "days since 2000-01-01";
  for (const std::size_t number : dates) {
    if (common.calendar.empty()) common.calendar = facts_[number].timing->scale.calendar;
  }
  for (const std::size_t number : dates) {
    Coordinate& own = facts_[number].timing->scale;
    if (own.calendar.empty()) own.calendar = common.calendar;
    if (own.units.empty()) {
      throw node.place.mistake(fmt::format(
          "the files of {} differ in their calendars or units; take them one at a time", facts_[number].frame.owner));
    }
  }
  const auto differs = [&](std::size_t number) { return !count_alike(facts_[number].timing->scale, common); };
  if (std::ranges::none_of(dates, differs)) return common;
  for (const std::size_t number : dates) {
    const Timing own = *facts_[number].timing;
    const std::string& owner = facts_[number].frame.owner;
    TimeScale::of(own.scale.units, own.scale.calendar, owner);
    // A time that float32 had rounded must equal the converted one that it stands for.
    if (!differs(number) && (own.scale.type != Type::f32 || own.dates != 1)) continue;
    if (own.dates != 1) {
      throw node.place.mistake(fmt::format(
          "what is computed from {} counts in {} and the other side in {}, but it is no date that could be converted; "
          "subtract the dates first",
          owner, own.scale.scale_text(), common.scale_text()));
    }
    convert_argument(node, number, own.scale, common);
  }
  return common;
}

void Binder::align_durations(const Node& node, const std::vector<std::size_t>& durations, const std::string& unit,
                             bool meet_dates) {
  for (const std::size_t number : durations) {
    const Facts& facts = facts_[number];
    if (!facts.units.empty() && !units_agree(facts.units, unit)) {
      convert_argument(node, number, {.units = facts.units}, {.units = unit});
    } else if (facts.units.empty() && meet_dates && !units_agree(facts.timing->scale.units, unit)) {
      // It may or may not have been scaled in order to convert it.
      throw node.place.mistake(fmt::format("one side is computed from a duration in {}, and the other is a date in {}",
                                           facts.timing->scale.units, unit));
    }
  }
}

std::optional<Binder::Timing> Binder::scaled_timing(const Node& node) const {
  if (node.text != "*" && node.text != "/" && node.text != "//") return {};
  std::size_t time = node.arguments.front();
  std::size_t number = node.arguments.back();
  if (node.text == "*" && !facts_[time].timing) std::swap(time, number);
  std::optional<Timing> timing = facts_[time].timing;
  if (!timing || tree_[number].kind != Node::Kind::number) return {};
  const double factor = std::strtod(tree_[number].text.c_str(), nullptr);
  if (timing->dates != 0) timing->dates = node.text == "*" ? timing->dates * factor : timing->dates / factor;
  return timing;
}

std::optional<Binder::Timing> Binder::align_times(const Node& node) {
  if (node.text == masking_function) return facts_[node.arguments.front()].timing;
  if (!sets_side_by_side(node)) return scaled_timing(node);
  const bool has_condition = node.kind == Node::Kind::call && functions().at(node.text).units == Units::of_branches;
  std::vector<std::size_t> dates;
  std::vector<std::size_t> durations;
  bool has_timing = false;
  for (const std::size_t number : node.arguments | std::views::drop(has_condition ? 1 : 0)) {
    const Facts& facts = facts_[number];
    has_timing |= facts.timing.has_value();
    if (facts.timing && facts.timing->dates != 0) {
      dates.push_back(number);
    } else if (facts.timing || std::isfinite(length_of(facts.units))) {
      durations.push_back(number);
    }
  }
  if (!has_timing) return {};

  Timing result;
  if (dates.empty()) {
    const auto unit_of = [&](std::size_t number) {
      return facts_[number].units.empty() ? facts_[number].timing->scale.units : facts_[number].units;
    };
    result.scale.units =
        unit_of(std::ranges::min(durations, {}, [&](std::size_t one) { return length_of(unit_of(one)); }));
    const auto has_units = [&](std::size_t number) { return !facts_[number].units.empty(); };
    if (std::ranges::all_of(durations, has_units)) align_durations(node, durations, result.scale.units, false);
  } else {
    result.scale = align_dates(node, dates);
    align_durations(node, durations, unit_of_dates(result.scale.units), true);
    const auto dates_in = [&](std::size_t number) { return facts_[number].timing ? facts_[number].timing->dates : 0; };
    result.dates = node.text == "negative" ? -dates_in(dates.front()) : dates_in(dates.front());
    if (node.text == "+" || node.text == "-")
      result.dates = dates_in(node.arguments.front()) + (node.text == "+" ? 1 : -1) * dates_in(node.arguments.back());
    if (result.dates == 0) result.scale = {.units = unit_of_dates(result.scale.units)};
  }
  return node.kind == Node::Kind::comparison ? std::nullopt : std::optional(result);
}

}  // namespace shardrun::expression
