#include "ops/reduce/figures.hpp"
#include "ops/reduce/moments.hpp"
#include "ops/reduce/printed_values.hpp"

namespace shardrun {
namespace {

struct ReduceOptions : CellOptions {
  std::vector<Stat> stats;
};

// Each is returned once, in the order asked for.
std::vector<Stat> parse_stats(const std::string& list) {
  const auto offered = std::span(stat_names).first(static_cast<std::size_t>(Stat::sos));
  std::vector<Stat> stats;
  for (const std::string& name : split_list(list)) {
    const auto stat = static_cast<Stat>(parse_name(name, offered));
    if (std::ranges::find(stats, stat) == stats.end()) stats.push_back(stat);
  }
  return stats;
}

std::string canonical_stats(const std::string& list) {
  std::string names;
  for (const Stat stat : parse_stats(list)) names += fmt::format("{}{}", names.empty() ? "" : ",", name_of(stat));
  return names;
}

class Reduce {
 public:
  explicit Reduce(Context& context)
      : context_(context), options_(context.step.options<ReduceOptions>()), cells_(context, options_) {
    declare();
  }

  Json compute(Executor& executor, Journal& journal) {
    cells_.find_groups(executor, journal, [this] { declare(); });
    write_moments(executor, journal, reduction(), stats_, targets_);
    if (journal.horizon().row != no_index) return {{"shape", cells_.shape()}};
    if (is_printed()) find_empty_cells();
    const bool lists_all = context_.step.json || !context_.results.are_kept();
    if (!is_printed() || (is_long() && !lists_all))
      return outline(lists_all ? most_printed_values : most_summarized_values);
    Json result;
    for (const Target& target : asked_for())
      result[target.spec.name] = json_values(target.spec, context_.results.collect(target), &empty_cells_);
    cells_.describe_groups(result, most_printed_values);
    return result;
  }

  void amend(Attributes& attributes) const {
    if (!is_long()) return;
    attributes["result"] = text_of(outline(most_summarized_values));
    if (is_printed()) attributes["empty_lines"] = empty_cells_;
    if (const Json all = outline(most_printed_values);
        all.contains("groups") && all["groups"].size() > most_summarized_values)
      attributes["groups"] = text_of(all["groups"]);
  }

  // What a step that is skipped would have printed if it had run.
  Json recall(const Attributes& attributes) const {
    Json stored = stored_result(attributes);
    const Shape shape =
        stored.contains("shape") && reduction().key != nullptr ? stored["shape"].get<Shape>() : cells_.shape();
    if (!stored.empty() && !stored.contains("shape") && (reduction().key != nullptr || !is_long())) return stored;
    if (reduction().key == nullptr) stored = {{"shape", shape}};
    const std::string& output = context_.step.output;
    if (context_.step.json && attributes.contains("groups"))
      stored["groups"] = Json::parse(attribute_or_empty<std::string>(attributes, "groups"));
    if (count_of(shape) > (context_.step.json ? most_printed_values : most_summarized_values)) return stored;
    const auto empty_cells = attribute_or_empty<EmptyCells>(attributes, "empty_lines");
    Json result;
    for (const Target& target : asked_for()) {
      DatasetSpec spec = target.spec;
      spec.shape = shape;
      result[spec.name] =
          json_values(spec, read_back(output, spec), attributes.contains("empty_lines") ? &empty_cells : nullptr);
    }
    stored.erase("shape");
    result.update(stored);
    return result;
  }

  const CellResults& cells() const { return cells_; }
  bool locates() const {
    return std::ranges::count(stats_, Stat::argmin) + std::ranges::count(stats_, Stat::argmax) > 0;
  }

 private:
  const cells::Reduction& reduction() const { return cells_.reduction(); }
  bool is_printed() const { return count_of(cells_.shape()) <= most_printed_values; }
  bool is_long() const { return count_of(cells_.shape()) > most_summarized_values; }
  std::span<const Target> asked_for() const { return std::span(targets_).first(options_.stats.size()); }

  Json outline(Index most_groups) const {
    Json result{{"shape", cells_.shape()}};
    cells_.describe_groups(result, most_groups);
    return result;
  }

  Target target_for(Stat stat) const {
    const Input& input = cells_.data();
    const bool is_weighted = reduction().weights != nullptr;
    const bool may_lack = input.missing().declared || (is_weighted && reduction().weights->missing().declared);
    const bool may_be_empty = may_lack || reduction().line_length() == 0;
    const auto target = [&](Type type, bool may_be_undefined, bool keeps_units) {
      Target made = cells_.target(std::string(name_of(stat)), type, may_be_undefined);
      if (keeps_units) made.spec.units = units_of(input);
      made.printed = is_printed();
      return made;
    };
    switch (stat) {
      case Stat::sum:
      case Stat::sumsq:
        return target(is_weighted ? Type::f64 : widest(input.value_type()), false, stat == Stat::sum && !is_weighted);
      case Stat::count:
      case Stat::missing: return target(Type::i64, false, false);
      case Stat::argmin:
      case Stat::argmax: return target(Type::i64, may_be_empty, false);
      case Stat::min:
      case Stat::max:
        // A narrow integer type may have no value to spare for the _FillValue.
        return target(may_lack && !is_float(input.type()) ? widest(input.value_type()) : input.type(), may_be_empty,
                      true);
      default: return target(Type::f64, may_be_empty || is_weighted, stat != Stat::var);
    }
  }

  void declare() {
    if (!is_printed() && !context_.results.are_kept())
      throw bad_input("{} values a statistic are too many to print; write them with -o", count_of(cells_.shape()));
    stats_ = options_.stats;
    // Only the count tells an undefined value from a NaN.
    if (is_printed() && std::ranges::count(stats_, Stat::count) == 0) stats_.push_back(Stat::count);
    targets_.clear();
    for (const Stat stat : stats_) {
      targets_.push_back(target_for(stat));
      targets_.back().written = targets_.size() <= options_.stats.size();
    }
    targets_ = context_.results.declare(targets_);
  }

  void find_empty_cells() {
    const auto counts = context_.results.collect(targets_[std::ranges::find(stats_, Stat::count) - stats_.begin()]);
    empty_cells_.clear();
    for (Index cell = 0; cell < std::ssize(counts); ++cell) {
      if (counts[cell] == 0) empty_cells_.push_back(cell);
    }
  }

  Context& context_;
  const ReduceOptions& options_;
  CellResults cells_;
  std::vector<Stat> stats_;  // one for each target
  std::vector<Target> targets_;
  EmptyCells empty_cells_;
};

Computation prepare_reduce(Context& context) {
  const auto reduce = std::make_shared<Reduce>(context);
  const auto axis = quick_line_axis(reduce->cells().reduction());
  if (axis == Axis::all && reduce->locates()) context.note_row_order(reduce->cells().data());
  const std::vector<bool>& reduced = reduce->cells().reduction().is_reduced;
  return {.compute = std::bind_front(&Reduce::compute, reduce),
          .is_one_pass = axis && (axis != Axis::along_rows || std::ranges::count(reduced, false) == 1),
          .keeps_column_states = axis == Axis::down_columns,
          .amend = std::bind_front(&Reduce::amend, reduce),
          .recall = std::bind_front(&Reduce::recall, reduce),
          .axes = reduced};
}

std::string summarize_reduce(const Step& step, const Json& result) {
  if (result.empty() || !result.front().is_array() || result.contains("shape")) return list_values(step, result);
  return cell_table(step, step.options<ReduceOptions>(), result);
}

}  // namespace

Operation reduce_operation() {
  const ValueType<std::vector<Stat>> stats{{ValueKind::list, "LIST", canonical_stats}, parse_stats};
  const Option own =
      option("stats", &ReduceOptions::stats, stats, "any of the defaults and sumsq, var, std, argmin, argmax",
             "sum,min,max,mean,count,missing");
  return {{.name = "reduce",
           .summary = "Exact sums and other statistics",
           .example = "points.h5:/data --axis 0 --stats mean,std",
           .options =
               join({{own}, cell_options<ReduceOptions>(), {nan_option()}, reading_options(), running_options(false)}),
           .check = check_cell_options<ReduceOptions>},
          prepare_reduce,
          reduce_figures,
          summarize_reduce};
}

}  // namespace shardrun
