#include "array/expression/frame.hpp"

#include <fmt/ranges.h>

#include "array/auxiliary.hpp"
#include "array/slice.hpp"
#include "core/box.hpp"

namespace shardrun::expression {
namespace {

bool has_new_axes(const Frame& frame) { return std::ranges::any_of(frame.axes, &FrameAxis::is_new); }

// Whether each axis that the expression did not add has a name of its own.
bool is_named(const Frame& frame) {
  return std::ranges::all_of(frame.axes, [&](const FrameAxis& axis) { return axis.is_new || frame.find(axis.name); });
}

bool can_stretch(const FrameAxis& one, const FrameAxis& other) {
  return one.length == other.length || one.length == 1 || other.length == 1;
}

Mismatch clash(const Frame& one, const Frame& other, std::string_view reason) {
  return Mismatch(fmt::format("{} and {} do not broadcast: {}", one.text(), other.text(), reason));
}

AxisMap axes_from(std::size_t first, std::size_t count) {
  AxisMap map(count);
  for (std::size_t axis = 0; axis < count; ++axis) map[axis] = first + axis;
  return map;
}

}  // namespace

Frame Frame::of(const Input& array, const Schema& schema, const std::string& family) {
  const std::string owner = array.name();
  Frame frame{.owner = owner};
  for (std::size_t number = 0; number < schema.shape.size(); ++number) {
    FrameAxis& axis = frame.axes.emplace_back(FrameAxis{LinedUpAxis::of(owner, schema, number)});
    axis.identity =
        family.empty() || axis.name.empty() ? fmt::format("{}\n{}", owner, number) : family + "\n\n" + axis.name;
    axis.arrays = {&array};
  }
  return frame;
}

Shape Frame::shape() const {
  Shape lengths(axes.size());
  std::ranges::transform(axes, lengths.begin(), &FrameAxis::length);
  return lengths;
}

std::optional<std::size_t> Frame::find(const std::string& name) const {
  if (name.empty() || std::ranges::count(axes, name, &FrameAxis::name) != 1) return {};
  return std::ranges::find(axes, name, &FrameAxis::name) - axes.begin();
}

std::string Frame::text() const {
  std::vector<std::string> each(axes.size());
  std::ranges::transform(axes, each.begin(), [](const FrameAxis& axis) {
    return fmt::format("{}{}{}", axis.name, axis.name.empty() ? "" : " ", axis.length);
  });
  return fmt::format("{} ({})", owner, fmt::join(each, ", "));
}

Frame Frame::sliced(const AxisPicks& picks, const std::string& subscript) const {
  Frame result{.owner = owner + subscript};
  for (const auto& number : picks.axes) {
    if (!number) {
      result.axes.push_back({{.length = 1, .coordinate = [](Range) { return std::optional<Coordinate>(); }}});
      result.axes.back().is_new = true;
      continue;
    }
    FrameAxis& axis = result.axes.emplace_back(axes[*number]);
    const Progression taken = picks.taken[*number];
    if (taken.count == axis.length && taken.step == 1) continue;
    axis.is_sliced = true;
    axis.length = taken.count;
    axis.is_of_keys = false;
    axis.arrays.clear();
    if (!axis.labels.empty()) {
      axis.labels.resize(taken.count);
      for (Index i = 0; i < taken.count; ++i) axis.labels[i] = axes[*number].labels[taken.at(i)];
    }
    axis.coordinate = [taken, whole = axis.coordinate](Range indices) { return coordinate_at(taken, indices, whole); };
  }
  return result;
}

Schema Frame::schema() const {
  const auto kept = std::make_shared<const Frame>(*this);
  std::vector<std::string> names(axes.size());
  // Two axes of one name, as in x[:, None] - x, would be taken for one.
  std::ranges::transform(axes, names.begin(), [&](const FrameAxis& axis) { return find(axis.name) ? axis.name : ""; });
  return {.shape = shape(),
          .dimension_names = [names] { return names; },
          .coordinate = [kept](std::size_t axis, Range indices) { return kept->axes[axis].coordinate(indices); },
          .labels = [kept](std::size_t axis) { return kept->axes[axis].labels; }};
}

std::optional<AxisMap> Broadcaster::map_by_name(Frame& whole, const Frame& part) const {
  if (!is_named(part) || has_new_axes(whole)) return {};
  AxisMap map(part.axes.size());
  std::vector<std::size_t> lacking;
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    map[axis] = whole.find(part.axes[axis].name);
    if (!map[axis] && !part.axes[axis].is_new) lacking.push_back(axis);
  }
  if (lacking.empty()) return map;
  if (!is_named(whole) || has_new_axes(part)) return {};

  // Each has an axis that the other lacks. If they are as long, they are more likely one axis under two names.
  for (const std::size_t number : lacking) {
    const FrameAxis& axis = part.axes[number];
    for (const FrameAxis& other : whole.axes) {
      const bool are_known_apart = home_.find(axis.name) && home_.find(other.name);
      if (part.find(other.name) || other.length != axis.length || are_known_apart) continue;
      if (as_is_ || axis.is_sliced || other.is_sliced) return {};
      throw clash(whole, part,
                  fmt::format("the dimensions {} and {} differ in name; --join as-is lines them up by position",
                              other.name, axis.name));
    }
  }
  for (const std::size_t number : lacking) {
    map[number] = whole.axes.size();
    whole.axes.push_back(part.axes[number]);
  }
  return map;
}

AxisMap Broadcaster::map_by_position(const Frame& whole, const Frame& part) const {
  const std::size_t count = part.axes.size();
  const std::size_t spare = whole.axes.size() - count;
  const auto matches = [&](std::size_t first, bool stretches_whole) {
    return std::equal(part.axes.begin(), part.axes.end(), whole.axes.begin() + first,
                      [&](const FrameAxis& own, const FrameAxis& other) {
                        const bool names_differ = !own.name.empty() && !other.name.empty() && own.name != other.name;
                        if (names_differ && !as_is_ && !own.is_sliced && !other.is_sliced) return false;
                        return stretches_whole ? can_stretch(own, other)
                                               : own.length == other.length || own.length == 1;
                      });
  };
  // None is NumPy's way to say where the axes go, and NumPy lines up the trailing ones.
  const bool is_settled = spare == 0 || count_of(part.shape()) == 1 || has_new_axes(whole) || has_new_axes(part);
  if (is_settled && matches(spare, true)) return axes_from(spare, count);
  const bool leads = matches(0, false);
  if (leads && matches(spare, false)) {
    throw clash(whole, part,
                "the smaller matches both the leading and the trailing axes; a slice such as w[:,None] or w[None,:] "
                "says which");
  }
  if (leads || matches(spare, true)) return axes_from(leads ? 0 : spare, count);
  throw clash(whole, part,
              spare == 0 ? "their axes differ in length or in name"
                         : "the smaller matches neither the leading nor the trailing axes");
}

void Broadcaster::merge(FrameAxis& axis, const FrameAxis& other) {
  if (axis.length != other.length) {
    if (axis.length == 1) axis = other;
    return;
  }
  const bool is_checked = !as_is_ && !axis.is_sliced && !other.is_sliced && !axis.is_new && !other.is_new;
  if (is_checked && axis.identity != other.identity && compared_.emplace(axis.identity, other.identity).second)
    require_same_coordinates(axis, other, "operands");
  if (other.is_new || (other.name.empty() && !axis.is_new)) return;
  const auto has_coordinate = [](const FrameAxis& one) {
    return !one.labels.empty() || (one.length > 0 && one.coordinate({0, 1}));
  };
  const bool says_more = axis.is_sliced != other.is_sliced
                             ? axis.is_sliced
                             : is_checked && axis.identity != other.identity && !has_coordinate(axis);
  auto arrays = std::move(axis.arrays);
  if (axis.name.empty() || says_more) axis = other;
  arrays.insert(other.arrays.begin(), other.arrays.end());
  axis.arrays = std::move(arrays);
}

// An auxiliary coordinate may have several axes, so it is not left to merge().
void Broadcaster::compare_auxiliaries(const Frame& whole, const Frame& part, const AxisMap& map) {
  std::map<std::pair<const Input*, const Input*>, std::set<std::string>> shared;
  for (std::size_t number = 0; number < map.size(); ++number) {
    const FrameAxis& own = part.axes[number];
    if (!map[number] || own.name.empty()) continue;
    for (const Input* one : whole.axes[*map[number]].arrays) {
      for (const Input* other : own.arrays) shared[{one, other}].insert(own.name);
    }
  }
  for (const auto& [pair, dimensions] : shared) {
    if (pair.first != pair.second && compared_arrays_.emplace(pair.first, pair.second, dimensions).second)
      require_same_auxiliaries(*pair.first, *pair.second, dimensions, "operands");
  }
}

AxisMap Broadcaster::absorb(Frame& whole, const Frame& part) {
  const Frame before = whole;
  const auto by_name = map_by_name(whole, part);
  AxisMap map = by_name ? *by_name : map_by_position(whole, part);
  if (!as_is_) compare_auxiliaries(whole, part, map);
  for (std::size_t number = 0; number < map.size(); ++number) {
    if (!map[number]) continue;
    FrameAxis& axis = whole.axes[*map[number]];
    const FrameAxis& own = part.axes[number];
    if ((axis.is_of_keys && own.is_sliced) || (own.is_of_keys && axis.is_sliced)) {
      throw clash(before, part,
                  "the result of a --by is looked up for the whole of the data; slice the INPUT, or slice afterwards, "
                  "as in (x - normal)[10:20]");
    }
    if (!can_stretch(axis, own)) throw clash(before, part, fmt::format("{} has two lengths", own.name));
    // A single time or level is not the same as all of them.
    const FrameAxis& single = own.length == 1 ? own : axis;
    if (by_name && axis.length != own.length && !as_is_ && !single.is_sliced && single.coordinate({0, 1}))
      throw clash(before, part, fmt::format("{} has two lengths; a slice such as [0] drops an axis", own.name));
    const bool is_of_keys = (axis.is_of_keys || axis.length == 1) && (own.is_of_keys || own.length == 1) &&
                            (axis.is_of_keys || own.is_of_keys);
    merge(axis, own);
    axis.is_of_keys = is_of_keys;
  }
  if (claimed_count(whole.shape()) > max_elements || std::ssize(whole.axes) > most_array_axes)
    throw clash(before, part, fmt::format("the result has over 2^54 values or {} axes", most_array_axes));
  return map;
}

std::pair<Frame, std::vector<AxisMap>> Broadcaster::join(const std::vector<const Frame*>& parts) {
  const auto size = [](const Frame* frame) { return std::pair(frame->axes.size(), !has_new_axes(*frame)); };
  const auto leader = std::ranges::max_element(parts, {}, size);
  Frame whole = **leader;
  std::vector<AxisMap> maps;
  for (auto part = parts.begin(); part != parts.end(); ++part)
    maps.push_back(part == leader ? axes_from(0, (*part)->axes.size()) : absorb(whole, **part));
  return {std::move(whole), std::move(maps)};
}

AxisMap Broadcaster::fit(const Frame& part, const Frame& whole) {
  // Surplus axes of length one have no say, as in a column of weights for a vector.
  Frame needed{.owner = part.owner};
  std::vector<std::size_t> numbers;
  for (std::size_t number = 0; number < part.axes.size(); ++number) {
    const FrameAxis& axis = part.axes[number];
    const bool is_surplus = part.axes.size() > whole.axes.size() || (!axis.name.empty() && is_named(whole));
    if (axis.length == 1 && is_surplus && !whole.find(axis.name)) continue;
    needed.axes.push_back(axis);
    numbers.push_back(number);
  }
  Frame grown = whole;
  const bool may_fit = needed.axes.size() <= whole.axes.size();
  const AxisMap of_needed = may_fit ? absorb(grown, needed) : AxisMap();
  if (!may_fit || grown.shape() != whole.shape())
    throw clash(whole, part, "the second has an axis that the first lacks");
  AxisMap map(part.axes.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) map[numbers[i]] = of_needed[i];
  return map;
}

AxisMap Broadcaster::order_as_home(Frame& frame) const {
  const auto is_home = [&](const FrameAxis& axis) { return frame.find(axis.name) && home_.find(axis.name); };
  AxisMap map = axes_from(0, frame.axes.size());
  if (!std::ranges::all_of(frame.axes, is_home)) return map;
  const Frame before = frame;
  std::ranges::sort(frame.axes, {}, [&](const FrameAxis& axis) { return home_.find(axis.name); });
  std::ranges::transform(before.axes, map.begin(), [&](const FrameAxis& axis) { return frame.find(axis.name); });
  return map;
}

}  // namespace shardrun::expression
