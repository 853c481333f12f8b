#include "ops/kmeans/feature_record.hpp"

#include "array/auxiliary.hpp"
#include "array/joins.hpp"
#include "formats/lookup.hpp"

namespace shardrun::kmeans {
namespace {

using Names = std::vector<std::string>;

// The selected columns of the table as pairs of bounds, after its width. Neighbouring runs are joined.
std::vector<Index> column_bounds(const Input& table, const Selection& selection) {
  Index width = 0;
  for (const auto& source : table.sources()) width += source->schema().columns();
  if (selection.transpose) width = table.sources().front()->schema().rows();
  std::vector<Range> runs;
  for (const Range run : selection.columns) append_range(runs, run.overlap({0, width}));
  if (selection.columns.empty()) runs = {{0, width}};
  std::vector bounds{width};
  for (const Range run : runs) bounds.insert(bounds.end(), {run.begin, run.end});
  return bounds;
}

std::string columns_text(const std::vector<Index>& bounds) {
  Names runs;
  for (std::size_t i = 1; i + 1 < bounds.size(); i += 2) runs.push_back(fmt::format("{}:{}", bounds[i], bounds[i + 1]));
  return fmt::format("--columns {}", fmt::join(runs, ","));
}

// The last part of the data set's path, or else the file's name.
std::string short_name(const Source& source) {
  const std::string& name = source.name();
  const bool has_no_path = name.ends_with(":/");
  const std::string whole = has_no_path ? name.substr(0, name.size() - 2) : name;
  return whole.substr(whole.rfind('/') + 1);
}

// Those of the columns, or of the INPUTs that stand side by side, in the order of the features.
Names feature_names(const Features& features, const Selection& selection) {
  const Input& table = features.table();
  const std::vector<Index> axes = numbers_of(features.axes());
  if (axes.size() != 1) return {};
  if (table.sources().size() == 1 || (axes.front() == 1) == selection.transpose)
    return table.schema().labels(axes.front());
  const std::vector<Index> bounds =
      selection.transpose ? std::vector<Index>{0, 0, no_index} : column_bounds(table, selection);
  Names names;
  for (std::size_t i = 1; i + 1 < bounds.size(); i += 2) {
    for (Index first = 0; const auto& source : table.sources()) {
      const Range own = Range{0, source->schema().columns()}.shifted(first);
      if (own.overlap({bounds[i], bounds[i + 1]}).size() > 0) names.push_back(short_name(*source));
      first = own.end;
    }
  }
  return names;
}

// Empty unless one of the axes has a name.
Names axis_names(const Input& table, const AxisSet& axes) {
  const Names all = table.schema().dimension_names();
  Names names;
  for (const Index axis : numbers_of(axes)) names.push_back(all[axis]);
  return std::ranges::all_of(names, &std::string::empty) ? Names{} : names;
}

void require_same_order(Names ours, Names theirs, std::string_view what, const std::string& data,
                        const std::string& model, std::string_view pair) {
  if (ours == theirs) return;
  const std::string how = fmt::format("the order of their {}, but {} has {} and {} has {}", what, data, name_list(ours),
                                      model, name_list(theirs));
  std::ranges::sort(ours);
  std::ranges::sort(theirs);
  if (ours == theirs) throw disagreement(pair, how);
}

void require_same_axes(const Features& features, const std::string& model, const Names& theirs, const Input& fitted,
                       std::string_view pair) {
  const Input& table = features.table();
  const Schema centroids = fitted.schema();
  require_same_order(axis_names(table, features.axes()), theirs, "feature axes", table.name(), model, pair);
  for (const std::string& name : axis_names(table, other_axes(features.axes()))) {
    if (name.empty() || std::ranges::count(theirs, name) == 0) continue;
    if (std::ranges::count(axis_names(table, features.axes()), name) > 0) continue;
    throw disagreement(pair, fmt::format("their feature axes, but {} needs --axis {} to be read as {} was",
                                         table.name(), fmt::join(theirs, ","), model));
  }
  const std::vector<Index> axes = numbers_of(features.axes());
  if (axes.size() + 1 != centroids.shape.size()) return;
  const Schema schema = table.schema();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto ours = LinedUpAxis::of(table.name(), schema, axes[i]);
    const auto trained = LinedUpAxis::of(model, centroids, i + 1);
    if (ours.length != trained.length && !ours.name.empty()) {
      throw disagreement(pair, fmt::format("the length of {}, but {} has {} and {} has {}", ours.name, table.name(),
                                           ours.length, model, trained.length));
    }
    require_same_coordinates(ours, trained, pair);
  }
  require_same_auxiliaries(table, fitted, {theirs.begin(), theirs.end()}, pair);
}

// The first INPUT's data set, if it has a name, and its width.
Names kind_of_input(const Context& context) {
  const Source& source = context.first_input();
  const bool has_path = source.name().find(":/") != std::string::npos && !source.name().ends_with(":/");
  return {has_path ? short_name(source) : "", std::to_string(source.schema().columns())};
}

// Other data may hold the expression's values already, but data like that of the fit does not.
void require_expression(const Context& context, const std::string& data, const std::string& model,
                        const Names& record) {
  if (record.empty() || !context.step.expr.empty()) return;
  if (!std::ranges::equal(record | std::views::drop(1), kind_of_input(context))) return;
  throw bad_input("{} was fitted on the values of --expr '{}', so {} needs it too; --join as-is takes it as it is",
                  model, record.front(), data);
}

}  // namespace

Attributes feature_attributes(const Features& features, const Context& context) {
  const Selection& selection = context.step.selection;
  Attributes attributes;
  if (!context.step.expr.empty()) {
    Names record = kind_of_input(context);
    record.insert(record.begin(), context.step.expr);
    attributes["feature_expression"] = std::move(record);
  }
  if (Names names = feature_names(features, selection); !names.empty()) attributes["feature_names"] = std::move(names);
  if (Names names = axis_names(features.table(), features.axes()); !names.empty())
    attributes["feature_dimensions"] = std::move(names);
  if (features.are_all_but_first()) attributes["feature_columns"] = column_bounds(features.table(), selection);
  return attributes;
}

void require_same_features(const Features& features, const Context& context, const std::string& model,
                           const Attributes& attributes, const Input& centroids) {
  const Selection& selection = context.step.selection;
  const std::string data = features.table().name();
  require_expression(context, data, model, attribute_or_empty<Names>(attributes, "feature_expression"));
  const auto names = attribute_or_empty<Names>(attributes, "feature_names");
  const Names own_names = names.empty() ? Names{} : feature_names(features, selection);
  require_same_order(own_names, names, "features' names", data, model, predict_and_model);
  if (const auto axes = attribute_or_empty<Names>(attributes, "feature_dimensions"); !axes.empty())
    require_same_axes(features, model, axes, centroids, predict_and_model);

  // Where each feature has a name and those agree, it does not matter which columns they came from.
  const bool are_named_alike = own_names == names && std::ssize(names) == features.matrix().columns() &&
                               std::ssize(std::set(names.begin(), names.end())) == std::ssize(names);
  const auto columns = attribute_or_empty<std::vector<Index>>(attributes, "feature_columns");
  if (columns.empty() || are_named_alike || !features.are_all_but_first()) return;
  const auto own_columns = column_bounds(features.table(), selection);
  if (own_columns.front() != columns.front() || own_columns == columns) return;
  throw disagreement(predict_and_model, fmt::format("their columns, but {} is read with {} and {} was fitted with {}",
                                                    data, columns_text(own_columns), model, columns_text(columns)));
}

void require_same_features(const Features& features, const Context& context, const Input& centroids,
                           std::string_view pair) {
  const Schema schema = centroids.schema();
  if (schema.shape.size() < 2) return;
  if (const Names names = schema.shape.size() == 2 ? schema.labels(1) : Names{}; !names.empty()) {
    require_same_order(feature_names(features, context.step.selection), names, "features' names",
                       features.table().name(), centroids.name(), pair);
  }
  AxisSet all_but_first(schema.shape.size(), true);
  all_but_first.front() = false;
  if (const Names axes = axis_names(centroids, all_but_first); !axes.empty())
    require_same_axes(features, centroids.name(), axes, centroids, pair);
}

}  // namespace shardrun::kmeans
