#include "ops/reduce/cell_results.hpp"

#include "array/expression/time_fields.hpp"
#include "ops/common/expression/recorded_key.hpp"
#include "ops/reduce/printed_values.hpp"

namespace shardrun {
namespace {

using expression::season_names;

bool is_season(const std::string& by) { return by.ends_with(".season") && key_name(by) == "season"; }

std::int64_t stored_key(const cells::Groups& groups, Index group) {
  const std::int64_t ordered = groups.ordered_keys()[group];
  return groups.type() == Type::u64 ? flip_to_key<std::uint64_t>(ordered) : ordered;
}

// Even without values, a result lists its groups, its edges and its empty lists.
bool is_longer_than(const Json& shape, Index most) { return claimed_count(shape.get<Shape>()) > most; }

}  // namespace

CellResults::CellResults(Context& context, const CellOptions& options)
    : context_(context), options_(options), reduction_{.data = context.open_table()} {
  AxisSet& reduced = reduction_.is_reduced;
  reduced =
      options.by.empty() || options.names_axis ? resolve_axes(options.axis, data()) : AxisSet(data().shape().size());
  if (!options.weights.empty()) reduction_.weights = &context.open_aligned(data(), options.weights, "weights");
  if (!options.by.empty()) {
    reduction_.key = &context.open_aligned(data(), options.by, "by");
    for (const Index axis : numbers_of(context.axes_of_aligned(*reduction_.key))) reduced[axis] = true;
  }
  // A vector is also a table of one column, and the command gives a list with a value for each column.
  keeps_lone_column_ = reduction_.lengths(false).empty() && data().shape().size() < 2 && options.by.empty() &&
                       (options.axis == "0" || options.axis == "1") && context.step.sink == nullptr;
}

Shape CellResults::shape() const {
  Shape shape = reduction_.lengths(false);
  if (reduction_.key != nullptr) shape.insert(shape.begin(), reduction_.groups ? reduction_.groups->size() : 1);
  return keeps_lone_column_ ? Shape{1} : shape;
}

Dimension CellResults::group_dimension() const {
  Dimension dimension{.name = key_name(options_.by)};
  const auto key = expression::record_key(options_.by, context_.step, context_.results.folder());
  Attributes attributes(key.begin(), key.end());
  if (is_season(options_.by)) {
    attributes["flag_values"] = std::vector<Index>{1, 2, 3, 4};
    attributes["flag_meanings"] = fmt::to_string(fmt::join(season_names, " "));
  }
  dimension.coordinate = [groups = reduction_.groups, attributes](Range indices) {
    std::vector<std::int64_t> keys(indices.size());
    for (Index i = 0; groups && i < indices.size(); ++i) keys[i] = stored_key(*groups, indices.begin + i);
    return std::optional(CoordinateValues::of(groups ? groups->type() : Type::i64, keys, attributes));
  };
  return dimension;
}

Target CellResults::target(std::string name, Type type, bool may_be_missing) const {
  Target target = Target::of(std::move(name), type, shape(), may_be_missing);
  const AxisSet& reduced = reduction_.is_reduced;
  target.spec.dimensions = dimensions_of(data(), other_axes(reduced));
  if (reduction_.key == nullptr) {
    target.by_column = !reduced.empty() && reduced.front();
    return target;
  }
  target.spec.dimensions.insert(target.spec.dimensions.begin(), group_dimension());
  target.spec.shape_is_a_guess = !reduction_.groups;
  target.of_model = true;
  return target;
}

void CellResults::find_groups(Executor& executor, Journal& journal, const std::function<void()>& declare) {
  if (reduction_.key == nullptr) return;
  if (!reduction_.groups) {
    reduction_.groups = std::make_shared<const cells::Groups>(executor, *reduction_.key);
    if (claimed_count(shape()) > max_elements) throw bad_input("the result would have more than 2^54 values");
    declare();
  }
  lay_out_again(journal);
}

// The journal notes that this is done, since a run that continues must keep what was written.
void CellResults::lay_out_again(Journal& journal) const {
  Backlog& layout = journal.next_pass({});
  if (!layout.empty()) context_.results.lay_out();
  layout.clear();
}

void CellResults::describe_groups(Json& result) const {
  if (!reduction_.groups) return;
  const cells::Groups& groups = *reduction_.groups;
  if (groups.size() <= most_printed_values) {
    Json& keys = result["groups"] = Json::array();
    for (Index group = 0; group < groups.size(); ++group) {
      const std::int64_t key = stored_key(groups, group);
      groups.type() == Type::u64 ? keys.push_back(bits_of(key)) : keys.push_back(key);
    }
  }
  if (groups.missing_keys() > 0)
    result["left_out"] = groups.missing_keys() * (count_of(data().shape()) / count_of(reduction_.key->shape()));
}

Json CellResults::with_values(Json outline, std::span<const Target> targets, const ValuesOf& values_of) const {
  const bool lists_all = context_.step.json || !context_.results.are_kept();
  if (is_longer_than(outline["shape"], lists_all ? most_printed_values : most_summarized_values)) return outline;
  Json result;
  for (const Target& target : targets) {
    DatasetSpec spec = target.spec;
    if (spec.shape_is_a_guess) spec.shape = outline["shape"].get<Shape>();
    result[spec.name] = values_of(target, spec);
  }
  outline.erase("shape");
  result.update(outline);
  return result;
}

Json CellResults::result(std::span<const Target> targets, std::optional<EmptyCells> empty_cells, const Json& totals) {
  empty_cells_ = std::move(empty_cells);
  outline_ = {{"shape", targets.front().spec.shape}};
  describe_groups(outline_);
  outline_.update(totals);
  return with_values(outline_, targets, [&](const Target& target, const DatasetSpec& spec) {
    return json_values(spec, context_.results.collect(target), empty_cells_);
  });
}

void CellResults::amend(Attributes& attributes) const {
  if (!is_longer_than(outline_.at("shape"), most_summarized_values)) return;
  Json outline = outline_;
  if (outline.contains("groups") && outline["groups"].size() > most_summarized_values) {
    attributes["groups"] = text_of(outline["groups"]);
    outline.erase("groups");
  }
  attributes["result"] = text_of(outline);
  if (empty_cells_) attributes["empty_lines"] = *empty_cells_;
}

Json CellResults::recall(const Attributes& attributes, std::span<const Target> targets) const {
  Json stored = stored_result(attributes);
  if (reduction_.key == nullptr) {
    // The first release stored long results whole or not at all, and flattened the axes that it kept.
    const Json shape = targets.front().spec.shape;
    if (stored.contains("shape"))
      stored["shape"] = shape;
    else if (stored.empty() || is_longer_than(shape, most_summarized_values))
      stored = {{"shape", shape}};
  }
  if (!stored.contains("shape")) return stored;
  if (attributes.contains("groups"))
    stored["groups"] = Json::parse(attribute_or_empty<std::string>(attributes, "groups"));
  std::optional<EmptyCells> empty_cells;
  if (attributes.contains("empty_lines")) empty_cells = attribute_or_empty<EmptyCells>(attributes, "empty_lines");
  return with_values(std::move(stored), targets, [&](const Target&, const DatasetSpec& spec) {
    return json_values(spec, read_back(context_.step.output, spec), empty_cells);
  });
}

std::string group_label(const std::string& by, const Json& key) {
  return is_season(by) && key >= 1 && key <= 4 ? season_names.at(key.get<std::size_t>() - 1) : plain_text(key);
}

}  // namespace shardrun
