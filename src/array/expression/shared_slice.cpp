#include "array/expression/shared_slice.hpp"

#include <fmt/ranges.h>

#include "array/expression/frame.hpp"

namespace shardrun::expression {
namespace {

bool keeps(const AxisPicks& picks, std::size_t axis) { return std::ranges::count(picks.axes, std::optional(axis)) > 0; }

bool keeps_whole(const AxisPicks& picks, std::size_t axis, Index length) {
  return keeps(picks, axis) && picks.taken[axis].count == length && picks.taken[axis].step == 1;
}

std::string slice_text(const Progression& taken) {
  const Index stop = taken.count == 0 ? 0 : taken.at(taken.count - 1) + (taken.step > 0 ? 1 : -1);
  return fmt::format("{}:{}{}", taken.first, stop < 0 ? "" : fmt::to_string(stop),
                     taken.step == 1 ? "" : fmt::format(":{}", taken.step));
}

bool has_distinct_names(const StoredAxes& axes) {
  return std::ranges::all_of(
      axes.names, [&](const std::string& name) { return !name.empty() && std::ranges::count(axes.names, name) == 1; });
}

std::optional<AxisMap> shared_by_name(const SharedSlice& pair) {
  if (!has_distinct_names(pair.input) || !has_distinct_names(pair.other)) return {};
  AxisMap map;
  for (const std::string& name : pair.other.names) {
    const auto found = std::ranges::find(pair.input.names, name);
    if (found == pair.input.names.end() && pair.as_is) return {};
    map.emplace_back();
    if (found != pair.input.names.end()) map.back() = found - pair.input.names.begin();
  }
  return map;
}

std::optional<AxisMap> shared_by_position(const SharedSlice& pair, bool is_leading) {
  const Shape& input = pair.input.shape;
  const Shape& other = pair.other.shape;
  const std::size_t count = std::min(input.size(), other.size());
  AxisMap map(other.size());
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t from = is_leading ? i : other.size() - count + i;
    const std::size_t to = is_leading ? i : input.size() - count + i;
    if (other[from] != input[to] && (input.size() <= other.size() ? input[to] : other[from]) != 1 &&
        (input.size() != other.size() || other[from] != 1))
      return {};
    map[from] = to;
  }
  return map;
}

// Each way in which the other's axes may go with the INPUT's.
std::vector<AxisMap> ways_to_share(const SharedSlice& pair) {
  if (const auto map = shared_by_name(pair)) return {*map};
  std::vector<AxisMap> ways;
  for (const bool is_leading : {true, false}) {
    const bool is_possible =
        pair.input.shape.size() == pair.other.shape.size() || pair.shares_rows.value_or(is_leading) == is_leading;
    if (const auto map = is_possible ? shared_by_position(pair, is_leading) : std::nullopt) ways.push_back(*map);
  }
  // Tables of different widths still share their rows.
  if (ways.empty() && pair.shares_rows.value_or(true)) ways.emplace_back(pair.other.shape.size()).front() = 0;
  return ways;
}

}  // namespace

std::string SharedSlice::subscript(const std::string& of_input, const std::string& own_subscript) const {
  if (input.shape.empty() || other.shape.empty()) return "";
  const auto picks_of = [](const std::string& text, const StoredAxes& axes) {
    return Subscript::parse(text).value_or(Subscript()).apply_to(axes.shape, axes.owner);
  };
  if (own_subscript.empty() && input.shape == other.shape && input.names == other.names) return of_input;
  const AxisPicks picks = picks_of(of_input, input);
  const AxisPicks own = picks_of(own_subscript, other);
  const auto item = [&](std::size_t axis, std::optional<std::size_t> shared) -> std::string {
    const Index length = other.shape[axis];
    if (!shared || !keeps_whole(own, axis, length) || keeps_whole(picks, *shared, input.shape[*shared])) return ":";
    const bool is_shared = length == input.shape[*shared];
    if (keeps(picks, *shared)) return is_shared ? slice_text(picks.taken[*shared]) : ":";
    // The expression's own subscript counts on every axis being there.
    if (!own_subscript.empty() || (!is_shared && length != 1)) return ":";
    return fmt::to_string(is_shared ? picks.taken[*shared].first : 0);
  };

  std::set<std::string> texts;
  for (const AxisMap& map : ways_to_share(*this)) {
    std::vector<std::string> items(map.size());
    for (std::size_t axis = 0; axis < map.size(); ++axis) items[axis] = item(axis, map[axis]);
    while (!items.empty() && items.back() == ":") items.pop_back();
    texts.insert(items.empty() ? "" : fmt::format("[{}]", fmt::join(items, ",")));
  }
  if (texts.size() > 1) {
    throw bad_input(
        "the slice {} of {} cannot be passed on to {}, since their leading and their trailing axes both match; give "
        "it as an INPUT with a slice of its own, as --let NAME=INPUT does",
        of_input, input.owner, other.owner);
  }
  return texts.empty() ? "" : *texts.begin();
}

}  // namespace shardrun::expression
