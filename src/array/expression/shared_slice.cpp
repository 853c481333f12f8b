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

// An expression's subscript may be meant for the stored axes, or for those that the INPUT's indices have not `dropped`.
// It is clear if both mean the same, or if it fits only the stored axes and itself slices all the dropped ones.
bool is_clear(const Subscript& own, const StoredAxes& array, const std::vector<bool>& dropped) {
  const AxisPicks stored = own.apply_to(array.shape, array.owner);
  const bool fits_rest = own.spelt_axes() <= std::ranges::count(dropped, false);
  Shape rest;
  std::vector<Progression> taken_of_rest;
  for (std::size_t axis = 0; axis < dropped.size(); ++axis) {
    if (!dropped[axis]) {
      rest.push_back(array.shape[axis]);
      taken_of_rest.push_back(stored.taken[axis]);
    } else if (keeps_whole(stored, axis, array.shape[axis]) != fits_rest) {
      return false;
    }
  }
  return !fits_rest || own.apply_to(rest, array.owner).taken == taken_of_rest;
}

}  // namespace

std::string SharedSlice::subscript(const std::string& of_input, const std::string& own_subscript) const {
  if (input.shape.empty() || other.shape.empty()) return "";
  if (own_subscript.empty() && input.shape == other.shape && input.names == other.names) return of_input;
  const AxisPicks picks = Subscript::parse(of_input).value_or(Subscript()).apply_to(input.shape, input.owner);
  const Subscript own = Subscript::parse(own_subscript).value_or(Subscript());
  const AxisPicks own_picks = own.apply_to(other.shape, other.owner);
  const auto refusal = [&](const std::string& cause) {
    return bad_input(
        "the slice {} of {} cannot be passed on to {}, since {}; give it as an INPUT with a slice of its own, as --let "
        "NAME=INPUT does",
        of_input, input.owner, other.owner, cause);
  };

  std::set<std::string> texts;
  for (const AxisMap& map : ways_to_share(*this)) {
    std::vector<std::string> items(map.size(), ":");
    std::vector<bool> dropped(map.size());
    for (std::size_t axis = 0; axis < map.size(); ++axis) {
      const auto shared = map[axis];
      if (!shared || keeps_whole(picks, *shared, input.shape[*shared])) continue;
      const Index length = other.shape[axis];
      const bool is_as_long = length == input.shape[*shared];
      dropped[axis] = !keeps(picks, *shared) && (is_as_long || length == 1);
      if (!keeps_whole(own_picks, axis, length)) continue;
      if (dropped[axis]) {
        items[axis] = fmt::to_string(is_as_long ? picks.taken[*shared].first : 0);
      } else if (is_as_long) {
        items[axis] = slice_text(picks.taken[*shared]);
      }
    }
    if (!is_clear(own, other, dropped))
      throw refusal(fmt::format("it drops an axis that {} may or may not count", own.text()));
    while (!items.empty() && items.back() == ":") items.pop_back();
    texts.insert(items.empty() ? "" : fmt::format("[{}]", fmt::join(items, ",")));
  }
  if (texts.size() > 1) throw refusal("their leading and their trailing axes both match");
  return texts.empty() ? "" : *texts.begin();
}

}  // namespace shardrun::expression
