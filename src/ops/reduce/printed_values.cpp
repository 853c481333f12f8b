#include "ops/reduce/printed_values.hpp"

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

}  // namespace

Json json_values(const DatasetSpec& spec, const std::vector<std::int64_t>& words, const EmptyCells* empty_cells) {
  Json values = Json::array();
  with_type(spec.type, [&]<class T>(T) {
    for (Index cell = 0; cell < count_of(spec.shape); ++cell) {
      T value{};
      std::memcpy(&value, reinterpret_cast<const std::byte*>(words.data()) + cell * sizeof(T), sizeof(T));
      if (spec.fill_bits && (empty_cells != nullptr ? std::ranges::binary_search(*empty_cells, cell)
                                                    : bits_of(value) == *spec.fill_bits)) {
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

std::string cell_table(const Step& step, const CellOptions& options, const Json& result) {
  constexpr Index most_listed = 12;
  const bool has_groups = result.contains("groups");
  const Shape shape = shape_of_lists(result.front());
  const Index count = count_of(shape);
  const Index shown = step.output.empty() ? count : std::min(count, most_listed);
  const bool has_one_index = shape.size() == (has_groups ? 2U : 1U);
  const bool lists_columns = has_one_index && (has_groups || options.axis == "0");
  const bool lists_rows = has_one_index && !has_groups && (options.axis == "1" || options.axis == all_but_first_axis);

  Table table(shown + 1);
  if (has_groups) table.front().push_back(printable_line(key_name(options.by)));
  if (!has_groups || shape.size() > 1)
    table.front().emplace_back(lists_columns ? "column" : lists_rows ? "row" : "index");
  for (const auto& [name, values] : result.items()) {
    if (values.is_array() && name != "groups") table.front().push_back(name);
  }
  for (Index cell = 0; cell < shown; ++cell) {
    Shape indices;
    for_each_box(shape, {cell, cell + 1}, [&](const Box& box, Index) { indices = box.start; });
    auto& line = table[cell + 1];
    if (has_groups) line.push_back(group_label(options.by, result["groups"][indices.front()]));
    Shape kept(indices.begin() + (has_groups ? 1 : 0), indices.end());
    if (lists_columns) kept.front() = selected_column(step, kept.front());
    if (lists_rows) kept.front() += step.selection.rows.value_or(Range{}).begin;
    if (!kept.empty()) line.push_back(fmt::to_string(fmt::join(kept, ",")));
    for (const auto& [name, values] : result.items()) {
      if (!values.is_array() || name == "groups") continue;
      const Json* value = &values;
      for (const Index index : indices) value = &(*value)[index];
      line.push_back(value_text(*value));
    }
  }
  return aligned(table) + (shown < count ? fmt::format("... and {} more\n", count - shown) : "") +
         list_values(step, result);
}

}  // namespace shardrun
