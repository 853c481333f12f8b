#include "ops/reduce/printed_values.hpp"

#include "array/calendar.hpp"

namespace shardrun {
namespace {

Json nested(std::span<const Index> shape, Json::iterator& next) {
  if (shape.empty()) return std::move(*next++);
  Json list = Json::array();
  for (Index i = 0; i < shape.front(); ++i) list.push_back(nested(shape.subspan(1), next));
  return list;
}

Shape shape_of_lists(const Json& values) {
  Shape shape;
  for (const Json* list = &values; list->is_array(); list = &list->front()) {
    shape.push_back(std::ssize(*list));
    if (list->empty()) break;
  }
  return shape;
}

// The number that a selected column has in the input.
Index selected_column(const Step& step, Index place) {
  for (const Range run : step.selection.columns) {
    if (place < run.size()) return run.begin + place;
    place -= run.size();
  }
  return place;
}

// Times become dates.
Json json_coordinate(const Coordinate& coordinate) {
  const auto times = TimeScale::parse(coordinate.units, coordinate.calendar);
  Json values = Json::array();
  for (const long double value : coordinate.values) {
    if (const auto date = times ? times->date_of(value, coordinate.type) : std::nullopt) {
      values.push_back(date->text());
    } else if (is_float(coordinate.type) || std::isnan(value)) {
      // A float32 shows its own shortest digits.
      values.push_back(json_number(coordinate.type == Type::f32
                                       ? std::strtod(fmt::to_string(static_cast<float>(value)).c_str(), nullptr)
                                       : static_cast<double>(value)));
    } else {
      value < 0 ? values.push_back(static_cast<Index>(value)) : values.push_back(static_cast<std::uint64_t>(value));
    }
  }
  return values;
}

// Of a table's column, for one of the kept axes.
std::string heading_of(const Json& axis, bool is_alone) {
  if (axis["name"].is_string()) return printable_line(plain_text(axis["name"]));
  if (axis["axis"] == 0) return "row";
  return is_alone && axis["axis"] == 1 ? "column" : fmt::format("axis {}", plain_text(axis["axis"]));
}

std::string label_of(const Step& step, const Json& axis, Index index) {
  if (axis.contains("coordinate")) return plain_text(axis["coordinate"][index]);
  return fmt::to_string(axis["axis"] == 0 ? index + step.selection.rows.value_or(Range{}).begin
                                          : selected_column(step, index));
}

}  // namespace

void describe_kept_axes(const cells::Reduction& reduction, Json& report) {
  Json kept = Json::array();
  if (!reduction.lengths(false).empty()) {
    const Schema schema = reduction.data.schema();
    const auto names = schema.dimension_names();
    for (const Index axis : numbers_of(other_axes(reduction.is_reduced))) {
      kept.push_back({{"axis", axis}, {"name", names[axis].empty() ? Json() : Json(names[axis])}});
      if (names[axis].empty() || report["result"].contains("shape") || schema.shape[axis] > most_printed_values)
        continue;
      if (const auto found = schema.coordinate(axis, {0, schema.shape[axis]}))
        kept.back()["coordinate"] = json_coordinate(*found);
    }
  }
  report["kept_axes"] = std::move(kept);
}

Json json_values(const DatasetSpec& spec, const std::vector<std::int64_t>& words,
                 const std::optional<EmptyCells>& empty_cells) {
  Json values = Json::array();
  with_type(spec.type, [&]<class T>(T) {
    for (Index cell = 0; cell < count_of(spec.shape); ++cell) {
      T value{};
      std::memcpy(&value, reinterpret_cast<const std::byte*>(words.data()) + cell * sizeof(T), sizeof(T));
      if (spec.fill_bits &&
          (empty_cells ? std::ranges::binary_search(*empty_cells, cell) : bits_of(value) == *spec.fill_bits)) {
        values.push_back(nullptr);
      } else if constexpr (is_float_v<T>) {
        values.push_back(json_number(static_cast<double>(value)));
      } else {
        values.push_back(value);
      }
    }
  });
  auto next = values.begin();
  return nested(spec.shape, next);
}

std::string cell_table(const Step& step, const CellOptions& options, const Json& result, const Json& kept_axes) {
  constexpr Index most_listed = 12;
  const bool has_groups = result.contains("groups");
  const Shape shape = shape_of_lists(result.front());
  const Index count = count_of(shape);
  const Index shown = step.output.empty() ? count : std::min(count, most_listed);
  // A vector's one column is no axis of its own.
  const Json axes = kept_axes.empty() && !has_groups ? Json::array({{{"axis", 1}, {"name", nullptr}}}) : kept_axes;

  Table table(shown + 1);
  if (has_groups) table.front().push_back(printable_line(key_name(options.by)));
  for (const Json& axis : axes) table.front().push_back(heading_of(axis, axes.size() == 1));
  for (const auto& [name, values] : result.items()) {
    if (values.is_array() && name != "groups") table.front().push_back(name);
  }
  for (Index cell = 0; cell < shown; ++cell) {
    Shape indices;
    for_each_box(shape, {cell, cell + 1}, [&](const Box& box, Index) { indices = box.start; });
    auto& line = table[cell + 1];
    if (has_groups) line.push_back(group_label(options.by, result["groups"][indices.front()]));
    for (std::size_t i = 0; i < axes.size(); ++i)
      line.push_back(label_of(step, axes[i], indices[i + (has_groups ? 1 : 0)]));
    for (const auto& [name, values] : result.items()) {
      if (!values.is_array() || name == "groups") continue;
      const Json* value = &values;
      for (const Index index : indices) value = &(*value)[index];
      line.push_back(value_text(*value));
    }
  }
  return aligned(table) + (shown < count ? fmt::format("... and {} more\n", count - shown) : "") + list_values(result);
}

}  // namespace shardrun
