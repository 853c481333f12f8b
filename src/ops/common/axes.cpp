#include "ops/common/axes.hpp"

#include <charconv>

#include "array/auxiliary.hpp"
#include "array/calendar.hpp"

namespace shardrun {
namespace {

std::optional<Index> axis_number(std::string_view text) {
  Index number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && rest == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// The axes that A:B takes of so many, as in Python. Gives nothing if the text is no slice.
std::optional<Range> axis_slice(std::string_view text, Index count) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {};
  const auto bound = [&](std::string_view part, Index open) -> std::optional<Index> {
    const auto number = part.empty() ? open : axis_number(part);
    if (!number) return {};
    return std::clamp<Index>(*number < 0 ? *number + count : *number, 0, count);
  };
  const auto begin = bound(text.substr(0, colon), 0);
  const auto end = bound(text.substr(colon + 1), count);
  return begin && end ? std::optional(Range{*begin, std::max(*begin, *end)}) : std::nullopt;
}

std::vector<std::string> axis_items(const std::string& text) {
  std::vector<std::string> items = split_list(text);
  for (std::string& item : items) {
    item.erase(item.find_last_not_of(' ') + 1).erase(0, item.find_first_not_of(' '));
    if (item.empty()) throw BadValue("all, or names, numbers or slices of axes, such as time, lat,lon, -1 or 1:");
  }
  return items;
}

Range axes_named(const std::string& item, const Input& input) {
  const Index count = std::ssize(input.shape());
  const auto refusal = [&](const std::string& fault) {
    return bad_input("--axis {} {} of {}, which has {}", printable_line(item), fault, input.name(),
                     describe_axes(input));
  };
  if (item == "all") return {0, count};
  if (const auto slice = axis_slice(item, count)) {
    if (slice->size() == 0 && item != all_but_first_axis) throw refusal("takes no axis");
    return *slice;
  }
  if (const auto number = axis_number(item)) {
    // A vector or a scalar is also a table of one column, whose rows have one value each.
    if (*number >= count && (*number == 0 || *number == 1)) return {};
    if (*number < -count || *number >= count) throw refusal("is no axis");
    return Range{0, 1}.shifted(*number < 0 ? *number + count : *number);
  }
  const auto names = input.schema().dimension_names();
  const auto found = std::ranges::count(names, item);
  if (found != 1) throw refusal(found == 0 ? "names no axis" : "needs a number, as it names several axes");
  return Range{0, 1}.shifted(std::ranges::find(names, item) - names.begin());
}

CoordinateValues written_values(const Coordinate& coordinate) {
  // Only a float can be missing, and netCDF has no 16-bit floats.
  Type type = is_half(coordinate.type) ? Type::f32 : coordinate.type;
  if (!is_float(type) && std::ranges::any_of(coordinate.values, [](long double value) { return std::isnan(value); }))
    type = Type::f64;
  Attributes attributes(coordinate.attributes.begin(), coordinate.attributes.end());
  if (!coordinate.units.empty()) attributes["units"] = coordinate.units;
  if (!coordinate.calendar.empty()) attributes["calendar"] = coordinate.calendar;
  return with_type(type, [&]<class T>(T) {
    const std::vector<Arithmetic<T>> values(coordinate.values.begin(), coordinate.values.end());
    return CoordinateValues::of(type, values, attributes);
  });
}

// Those whose first axis is this one.
std::vector<Dimension::Auxiliary> auxiliaries_along(const Input& input, std::size_t axis) {
  std::vector<Dimension::Auxiliary> found;
  for (const Auxiliary& auxiliary : auxiliaries_of(input)) {
    if (auxiliary.axes.front() != axis) continue;
    const auto read = [piece = reader_of(auxiliary)](Range elements) {
      return std::optional(written_values(piece(elements)));
    };
    found.push_back({auxiliary.name, {auxiliary.axes.begin(), auxiliary.axes.end()}, read});
  }
  return found;
}

}  // namespace

ValueType<std::string> takes_axes() {
  return {{ValueKind::list, "AXES"}, [](const std::string& text) {
            axis_items(text);
            return text;
          }};
}

AxisSet resolve_axes(const std::string& text, const Input& input) {
  AxisSet axes(input.shape().size());
  for (const std::string& item : axis_items(text)) {
    const Range named = axes_named(item, input);
    for (Index axis = named.begin; axis < named.end; ++axis) {
      if (axes[axis]) {
        throw bad_input("--axis {} names axis {} twice; {} has {}", printable_line(text), axis, input.name(),
                        describe_axes(input));
      }
      axes[axis] = true;
    }
  }
  return axes;
}

AxisSet other_axes(AxisSet axes) {
  axes.flip();
  return axes;
}

std::vector<Index> numbers_of(const AxisSet& axes) {
  std::vector<Index> numbers;
  for (Index axis = 0; axis < std::ssize(axes); ++axis) {
    if (axes[axis]) numbers.push_back(axis);
  }
  return numbers;
}

Shape lengths_of(const Shape& shape, const AxisSet& kept) {
  Shape lengths;
  for (const Index axis : numbers_of(kept)) lengths.push_back(shape[axis]);
  return lengths;
}

std::string describe_axes(const Input& input) {
  const auto names = input.schema().dimension_names();
  std::string text = names.empty() ? "no axes" : (names.size() == 1 ? "the axis " : "the axes ");
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    if (axis > 0) text += axis + 1 == names.size() ? " and " : ", ";
    text += fmt::format("{}{}{} ({})", axis, names[axis].empty() ? "" : " ", printable_line(names[axis]),
                        input.shape()[axis]);
  }
  return text;
}

std::vector<Dimension> dimensions_of(const Input& input, const AxisSet& kept) {
  const std::vector<Index> axes = numbers_of(kept);
  if (axes.empty()) return {};
  const Schema schema = input.schema();
  const auto names = schema.dimension_names();
  std::vector<Dimension> dimensions;
  for (const Index axis : axes) {
    Dimension& dimension =
        dimensions.emplace_back(Dimension{.name = names[axis], .input_axis = static_cast<int>(axis)});
    if (dimension.name.empty()) continue;
    dimension.coordinate = [axis, read = schema.coordinate](Range indices) {
      const auto found = read(axis, indices);
      return found ? std::optional(written_values(*found)) : std::nullopt;
    };
    dimension.labels = std::bind_front(schema.labels, axis);
    dimension.auxiliaries = [&input, axis] { return auxiliaries_along(input, axis); };
  }
  return dimensions;
}

std::vector<Dimension> dimensions_of(const Input& input) {
  return dimensions_of(input, AxisSet(input.shape().size(), true));
}

std::string units_of(const Input& input) {
  const std::string units = input.schema().units;
  return are_dates(units) ? "" : units;
}

}  // namespace shardrun
