#include "ops/reduce/figures.hpp"
#include "ops/reduce/moments.hpp"
#include "ops/reduce/printed_values.hpp"
#include "ops/reduce/quantile/quantiles.hpp"

namespace shardrun {
namespace {

struct Statistic {
  std::string name;
  Stat stat = Stat::mean;          // for a quantile, the one whose data set is of the same kind
  std::optional<double> fraction;  // of a quantile
};

struct ReduceOptions : CellOptions {
  std::vector<Statistic> stats;
};

Statistic parse_statistic(const std::string& name) {
  if (const auto fraction = parse_quantile(name)) return {.name = name, .fraction = fraction};
  const auto offered = std::span(stat_names).first(static_cast<std::size_t>(Stat::sos));
  const auto found = std::ranges::find(offered, name);
  if (found == offered.end())
    throw BadValue(fmt::format("one of {}, median, or a percentile such as p99.9", fmt::join(offered, ", ")));
  return {.name = name, .stat = static_cast<Stat>(found - offered.begin())};
}

// Each is returned once, in the order asked for.
std::vector<Statistic> parse_stats(const std::string& list) {
  constexpr std::size_t most = 1024;
  std::vector<Statistic> stats;
  for (const std::string& name : split_list(list)) {
    if (std::ranges::find(stats, name, &Statistic::name) == stats.end()) stats.push_back(parse_statistic(name));
    if (stats.size() > most) throw BadValue(fmt::format("a list of at most {}", most));
  }
  return stats;
}

std::string canonical_stats(const std::string& list) {
  std::string names;
  for (const Statistic& stat : parse_stats(list)) names += fmt::format("{}{}", names.empty() ? "" : ",", stat.name);
  return names;
}

void check_reduce(StepCheck& check) {
  check_cell_options<ReduceOptions>(check);
  const auto& options = check.step.options<ReduceOptions>();
  const auto quantile =
      std::ranges::find_if(options.stats, [](const Statistic& stat) { return stat.fraction.has_value(); });
  if (options.weights.empty() || quantile == options.stats.end()) return;
  check.mistakes.push_back(
      {"weights",
       fmt::format("{} cannot go with {}weights, since quantiles are only unweighted; ask for it in a run of its own",
                   quantile->name, check.dashes())});
}

class Reduce {
 public:
  explicit Reduce(Context& context)
      : context_(context), options_(context.step.options<ReduceOptions>()), cells_(context, options_) {
    declare();
  }

  Json compute(Executor& executor, Journal& journal) {
    cells_.find_groups(executor, journal, [this] { declare(); });
    write(executor, journal);
    if (journal.horizon().row != no_index) return {{"shape", cells_.shape()}};
    return cells_.result(asked_for(), find_empty_cells());
  }

  Json recall(const Attributes& attributes) const { return cells_.recall(attributes, asked_for()); }

  const CellResults& cells() const { return cells_; }
  bool locates() const {
    return std::ranges::any_of(
        stats_, [](const Statistic& one) { return one.stat == Stat::argmin || one.stat == Stat::argmax; });
  }
  bool has_quantiles() const {
    return std::ranges::any_of(stats_, [](const Statistic& one) { return one.fraction.has_value(); });
  }

 private:
  const cells::Reduction& reduction() const { return cells_.reduction(); }
  bool is_printed() const { return count_of(cells_.shape()) <= most_printed_values; }
  std::span<const Target> asked_for() const { return std::span(targets_).first(options_.stats.size()); }

  void write(Executor& executor, Journal& journal) const {
    std::vector<Stat> moments;
    std::vector<Target> moment_targets;
    std::vector<double> fractions;
    std::vector<Target> quantile_targets;
    for (std::size_t i = 0; i < stats_.size(); ++i) {
      stats_[i].fraction ? fractions.push_back(*stats_[i].fraction) : moments.push_back(stats_[i].stat);
      (stats_[i].fraction ? quantile_targets : moment_targets).push_back(targets_[i]);
    }
    // Quantiles count the values anyway.
    const bool only_counts = has_quantiles() && moments == std::vector{Stat::count};
    if (!moments.empty() && !only_counts) write_moments(executor, journal, reduction(), moments, moment_targets);
    if (has_quantiles())
      write_quantiles(executor, journal, reduction(), fractions, quantile_targets,
                      only_counts ? moment_targets.data() : nullptr);
  }

  Target target_for(const Statistic& statistic) const {
    const Stat stat = statistic.stat;
    const Input& input = cells_.data();
    const bool is_weighted = reduction().weights != nullptr;
    const bool may_lack = input.missing().declared || (is_weighted && reduction().weights->missing().declared);
    const bool may_be_empty = may_lack || reduction().line_length() == 0;
    const auto target = [&](Type type, bool may_be_undefined, bool keeps_units) {
      Target made = cells_.target(statistic.name, type, may_be_undefined);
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
    if (is_printed() && std::ranges::count(stats_, Stat::count, &Statistic::stat) == 0)
      stats_.push_back(parse_statistic("count"));
    targets_.clear();
    for (const Statistic& stat : stats_) {
      targets_.push_back(target_for(stat));
      targets_.back().written = targets_.size() <= options_.stats.size();
    }
    targets_ = context_.results.declare(targets_);
  }

  std::optional<EmptyCells> find_empty_cells() const {
    if (!is_printed()) return {};
    const auto counts =
        context_.results.collect(targets_[std::ranges::find(stats_, Stat::count, &Statistic::stat) - stats_.begin()]);
    EmptyCells empty_cells;
    for (Index cell = 0; cell < std::ssize(counts); ++cell) {
      if (counts[cell] == 0) empty_cells.push_back(cell);
    }
    return empty_cells;
  }

  Context& context_;
  const ReduceOptions& options_;
  CellResults cells_;
  std::vector<Statistic> stats_;  // one for each target
  std::vector<Target> targets_;
};

// A tile of a caller's array is not copied, so it need not fit the cache. Memory streams faster through a long one.
Index least_tile_bytes(const Input& data) {
  const Index values = count_of(data.shape());
  const bool is_in_place = values > 0 && data.in_place(Region::flat({0, values})).data != nullptr;
  return is_in_place && !is_half(data.type()) ? std::min<Index>(values * size_of(data.type()) / 256, 4 << 20) : 0;
}

Computation prepare_reduce(Context& context) {
  const auto reduce = std::make_shared<Reduce>(context);
  const auto axis = quick_line_axis(reduce->cells().reduction());
  if (axis == Axis::all && reduce->locates()) context.note_row_order(reduce->cells().data());
  const std::vector<bool>& reduced = reduce->cells().reduction().is_reduced;
  // All ranks must have the same tiles, but their arrays may lie in different ways.
  const bool may_lengthen_tiles = axis == Axis::all && context.world.size() == 1;
  return {.compute = std::bind_front(&Reduce::compute, reduce),
          .workload = {.least_tile_bytes = may_lengthen_tiles ? least_tile_bytes(reduce->cells().data()) : 0},
          .is_one_pass =
              !reduce->has_quantiles() && axis && (axis != Axis::along_rows || std::ranges::count(reduced, false) == 1),
          .keeps_column_states = axis == Axis::down_columns,
          .amend = [reduce](Attributes& attributes) { reduce->cells().amend(attributes); },
          .recall = std::bind_front(&Reduce::recall, reduce),
          .axes = reduced,
          .annotate = [reduce](Json& report) { describe_kept_axes(reduce->cells().reduction(), report); }};
}

std::string summarize_reduce(const Step& step, const Json& report) {
  const Json& result = report["result"];
  if (result.empty() || !result.front().is_array() || result.contains("shape")) return list_values(result);
  return cell_table(step, step.options<ReduceOptions>(), result, report["kept_axes"]);
}

}  // namespace

Operation reduce_operation() {
  const ValueType<std::vector<Statistic>> stats{{ValueKind::list, "LIST", canonical_stats}, parse_stats};
  const Option own = option("stats", &ReduceOptions::stats, stats,
                            "any of the defaults and sumsq, var, std, argmin, argmax, median, p99.9 and so on",
                            "sum,min,max,mean,count,missing");
  return {{.name = "reduce",
           .summary = "Exact sums and other statistics",
           .example = "points.h5:/data --axis 0 --stats mean,std",
           .options =
               join({{own}, cell_options<ReduceOptions>(), {nan_option()}, reading_options(), running_options(false)}),
           .check = check_reduce},
          prepare_reduce,
          reduce_figures,
          summarize_reduce};
}

}  // namespace shardrun
