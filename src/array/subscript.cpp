#include "array/subscript.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>

#include "core/box.hpp"
#include "core/error.hpp"

namespace shardrun {
namespace {

std::vector<std::string> trimmed_fields(std::string_view text, char separator) {
  std::vector<std::string> fields;
  boost::split(fields, text, [=](char letter) { return letter == separator; });
  for (std::string& field : fields) boost::trim(field);
  return fields;
}

// Numbers beyond any length are clamped, so that sums of them cannot overflow.
std::optional<Index> parse_index(const std::string& text) {
  constexpr Index largest = 4 * max_elements;
  Index value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (text.empty() || end != text.data() + text.size()) return {};
  if (error == std::errc::result_out_of_range) return text.starts_with('-') ? -largest : largest;
  return std::clamp(value, -largest, largest);
}

}  // namespace

Range Progression::hull(Range numbers) const {
  if (numbers.size() == 0) return {};
  const auto [least, greatest] = std::minmax({at(numbers.begin), at(numbers.end - 1)});
  return {least, greatest + 1};
}

Shape AxisPicks::shape() const {
  Shape lengths;
  for (const auto& axis : axes) lengths.push_back(axis ? taken[*axis].count : 1);
  return lengths;
}

std::optional<Subscript::Item> Subscript::Item::parse(const std::string& text) {
  if (text == "...") return Item{.kind = Kind::ellipsis};
  if (text == "None") return Item{.kind = Kind::new_axis};
  if (const auto index = parse_index(text)) return Item{.kind = Kind::index, .start = index};
  const auto fields = trimmed_fields(text, ':');
  std::array<std::optional<Index>, 3> numbers;
  if (fields.size() < 2 || fields.size() > numbers.size()) return {};
  for (std::size_t i = 0; i < fields.size(); ++i) {
    numbers[i] = parse_index(fields[i]);
    if (!numbers[i] && !fields[i].empty() && fields[i] != "None") return {};
  }
  return Item{.start = numbers[0], .stop = numbers[1], .step = numbers[2].value_or(1)};
}

Progression Subscript::Item::slice_of(Index length) const {
  // Going backwards, the bounds run from the last index to one before the first.
  const Index lowest = step > 0 ? 0 : -1;
  const Index highest = length + lowest;
  const auto bound = [&](std::optional<Index> given, Index otherwise) {
    return given ? std::clamp(*given < 0 ? *given + length : *given, lowest, highest) : otherwise;
  };
  const Index first = bound(start, step > 0 ? lowest : highest);
  const Index distance = bound(stop, step > 0 ? highest : lowest) - first;
  const Index count = ceil_div(std::max<Index>(step > 0 ? distance : -distance, 0), std::abs(step));
  return {count > 0 ? first : 0, count, count > 1 ? step : 1};
}

std::optional<Subscript> Subscript::parse(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return {};
  auto fields = trimmed_fields(text.substr(1, text.size() - 2), ',');
  if (fields.size() > 1 && fields.back().empty()) fields.pop_back();
  Subscript subscript;
  for (const std::string& field : fields) {
    const auto item = Item::parse(field);
    if (!item) return {};
    subscript.items_.push_back(*item);
  }
  subscript.text_ = text;
  std::erase(subscript.text_, ' ');
  return subscript;
}

Index Subscript::spelt_axes() const {
  return std::ranges::count(items_, Kind::index, &Item::kind) + std::ranges::count(items_, Kind::slice, &Item::kind);
}

AxisPicks Subscript::apply_to(const Shape& shape, const std::string& name) const {
  const auto refusal = [&](const std::string& cause) {
    return bad_input("cannot take {} of {}, whose shape is ({}): {}", text_, name, fmt::join(shape, ", "), cause);
  };
  const Index unnamed_axes = std::ssize(shape) - spelt_axes();
  if (unnamed_axes < 0) throw refusal("there are more indices than axes");
  if (std::ranges::count(items_, Kind::ellipsis, &Item::kind) > 1) throw refusal("... may stand only once");

  AxisPicks picks;
  const auto keep_axis = [&](const Item& item) {
    picks.axes.emplace_back(picks.taken.size());
    picks.taken.push_back(item.slice_of(shape[picks.taken.size()]));
  };
  for (const Item& item : items_) {
    if (item.step == 0) throw refusal("a step cannot be zero");
    if (item.kind == Kind::new_axis) picks.axes.emplace_back();
    if (item.kind == Kind::slice) keep_axis(item);
    for (Index i = 0; item.kind == Kind::ellipsis && i < unnamed_axes; ++i) keep_axis({});
    if (item.kind != Kind::index) continue;
    const Index length = shape[picks.taken.size()];
    const Index index = item.start.value_or(0);
    if (index < -length || index >= length)
      throw refusal(fmt::format("axis {} has no index {}", picks.taken.size(), index));
    picks.taken.push_back({index < 0 ? index + length : index, 1});
  }
  while (picks.taken.size() < shape.size()) keep_axis({});
  if (std::ssize(picks.axes) > most_array_axes) throw refusal(fmt::format("it gives over {} axes", most_array_axes));
  return picks;
}

Index Subscript::most_rows(Index selected) const {
  const Item& item = items_.front();
  if (item.kind == Kind::index) return 1;
  if (item.kind == Kind::new_axis || item.step == 0) return no_index;
  // Bounds that count from the same end are as far apart in any array that is long enough.
  const Progression rows = item.slice_of(2 * max_elements);
  const Index count = std::min(rows.count, selected);
  return count < max_elements ? rows.hull({0, count}).size() : no_index;
}

std::string without_subscript(const std::string& text) {
  const std::size_t open = text.rfind('[');
  return text.ends_with(']') && open > 0 ? text.substr(0, open) : text;
}

}  // namespace shardrun
