#include <charconv>

#include "ops/histogram/counting.hpp"
#include "ops/histogram/figures.hpp"
#include "ops/reduce/printed_values.hpp"

namespace shardrun {
namespace {

using histogram::Interval;

constexpr Index most_histogram_bins = Index{1} << 24;

struct HistogramOptions : CellOptions {
  Index bins = 0;
  std::optional<Interval> range;
  bool is_logarithmic = false;
};

// Straight to float64, since rounding twice could move an edge.
Interval parse_interval(const std::string& text) {
  constexpr const char* expected = "LO:HI, two finite numbers with LO at most HI";
  std::vector<double> ends;
  for (const std::string& part : split(text, ':')) {
    const char* end = part.data() + part.size();
    const auto [rest, error] = std::from_chars(part.data(), end, ends.emplace_back());
    if (error != std::errc{} || rest != end || !is_finite(ends.back())) throw BadValue(expected);
  }
  if (ends.size() != 2 || ends.front() > ends.back()) throw BadValue(expected);
  return {ends.front(), ends.back()};
}

std::string canonical_interval(const std::string& text) {
  const auto [low, high] = parse_interval(text);
  return fmt::format("{}:{}", low, high);
}

void check_histogram(StepCheck& check) {
  check_cell_options<HistogramOptions>(check);
  const auto& options = check.step.options<HistogramOptions>();
  if (options.is_logarithmic && options.range && options.range->low <= 0)
    check.mistakes.push_back({"range", fmt::format("with {0}log, {0}range must lie above zero", check.dashes())});
}

class Histogram {
 public:
  explicit Histogram(Context& context)
      : context_(context), options_(context.step.options<HistogramOptions>()), cells_(context, options_) {
    if (options_.range) *edges_ = histogram::edges_of(options_.range, options_.bins, options_.is_logarithmic);
    declare();
  }

  const cells::Reduction& reduction() const { return cells_.reduction(); }

  Json compute(Executor& executor, Journal& journal) {
    histogram::require_room_for(options_.bins, executor, reduction());
    cells_.find_groups(executor, journal, [this] { declare(); });
    if (!options_.range) {
      const auto range = histogram::find_range(executor, journal, reduction(), options_.is_logarithmic);
      *edges_ = histogram::edges_of(range, options_.bins, options_.is_logarithmic);
      cells_.lay_out_again(journal);  // with the coordinate of the bins
    }
    const auto outside =
        histogram::write_counts(executor, journal, reduction(), *edges_, options_.is_logarithmic, counts());
    if (executor.world().is_root())
      context_.results.write(targets_.back(), Region::flat({0, options_.bins + 1}), edges_->data());
    return cells_.result(
        targets_, {},
        {{"below", outside.below}, {"above", outside.above}, {"nan", outside.nan}, {"missing", outside.missing}});
  }

  void amend(Attributes& attributes) const { cells_.amend(attributes); }
  Json recall(const Attributes& attributes) const { return cells_.recall(attributes, targets_); }

 private:
  const Target& counts() const { return targets_.front(); }

  Dimension bin_dimension() const {
    Attributes attributes;
    if (const std::string units = units_of(cells_.data()); !units.empty()) attributes["units"] = units;
    const auto middles = [edges = edges_, is_logarithmic = options_.is_logarithmic,
                          attributes](Range bins) -> std::optional<CoordinateValues> {
      if (edges->empty()) return {};
      std::vector<double> values;
      for (Index bin = bins.begin; bin < bins.end; ++bin) {
        const auto [low, high] = std::pair{(*edges)[bin], (*edges)[bin + 1]};
        values.push_back(is_logarithmic ? std::sqrt(low) * std::sqrt(high) : std::midpoint(low, high));
      }
      return CoordinateValues::of(Type::f64, values, attributes);
    };
    return {.name = "bin", .coordinate = middles};
  }

  void declare() {
    Target counts = cells_.target("counts", reduction().weights == nullptr ? Type::i64 : Type::f64, false);
    counts.spec.shape.resize(counts.spec.dimensions.size());  // the bins make a list already
    counts.spec.shape.push_back(options_.bins);
    counts.spec.dimensions.push_back(bin_dimension());
    counts.of_model |= counts.spec.shape.size() == 1;
    if (claimed_count(counts.spec.shape) > max_elements) throw bad_input("the result would have more than 2^54 values");
    Target edges = Target::of("edges", Type::f64, {options_.bins + 1});
    edges.spec.dimensions = {{.name = "edge"}};
    edges.spec.units = units_of(cells_.data());
    edges.of_model = true;
    const Index values = std::max(count_of(counts.spec.shape), options_.bins);
    counts.printed = edges.printed = values <= most_printed_values;
    if (!counts.printed && !context_.results.are_kept())
      throw bad_input("{} counts are too many to print; write them with -o", values);
    targets_ = context_.results.declare({counts, edges});
  }

  Context& context_;
  const HistogramOptions& options_;
  CellResults cells_;
  // Empty until the range is known. The coordinate of the bins may outlast this.
  std::shared_ptr<std::vector<double>> edges_ = std::make_shared<std::vector<double>>();
  std::vector<Target> targets_;
};

Computation prepare_histogram(Context& context) {
  const auto histogram = std::make_shared<Histogram>(context);
  return {.compute = std::bind_front(&Histogram::compute, histogram),
          .is_one_pass = false,
          .amend = std::bind_front(&Histogram::amend, histogram),
          .recall = std::bind_front(&Histogram::recall, histogram),
          .axes = histogram->reduction().is_reduced,
          .annotate = [histogram](Json& report) { describe_kept_axes(histogram->reduction(), report); }};
}

// Makes one text of each innermost list.
Json bins_as_text(const Json& lists) {
  if (!lists.empty() && !lists.front().is_array())
    return fmt::to_string(fmt::join(lists | std::views::transform(plain_text), " "));
  Json outer = Json::array();
  for (const Json& list : lists) outer.push_back(bins_as_text(list));
  return outer;
}

// One histogram gets a line for each bin, and several a line each.
std::string summarize_histogram(const Step& step, const Json& report) {
  const Json& result = report["result"];
  Json rest = result;
  for (const char* key : {"nan", "missing"}) {
    if (rest.value(key, Index{0}) == 0) rest.erase(key);
  }
  if (!result.contains("counts")) return list_values(rest);
  const Json& counts = result["counts"];
  const Json& edges = result["edges"];
  if (counts.empty() || counts.front().is_array()) {
    rest["counts"] = bins_as_text(counts);
    rest["edges"] = bins_as_text(edges);
    return cell_table(step, step.options<HistogramOptions>(), rest, report["kept_axes"]);
  }
  constexpr std::size_t most_listed = 20;
  const std::size_t shown = step.output.empty() ? counts.size() : std::min(counts.size(), most_listed);
  Table table{{"from", "to", "count"}};
  for (std::size_t bin = 0; bin < shown; ++bin)
    table.push_back({plain_text(edges[bin]), plain_text(edges[bin + 1]), plain_text(counts[bin])});
  return aligned(table) + (shown < counts.size() ? fmt::format("... and {} more\n", counts.size() - shown) : "") +
         list_values(rest);
}

}  // namespace

Operation histogram_operation() {
  const ValueType<Interval> range{{ValueKind::range, "LO:HI", canonical_interval}, parse_interval};
  const Options own{
      option("bins", &HistogramOptions::bins, takes::count("N", 1, most_histogram_bins), "how many bins", "10"),
      option("range", &HistogramOptions::range, range,
             "the first and last edge; without it, a first pass finds the least and greatest finite values"),
      option("log", &HistogramOptions::is_logarithmic, takes::nothing(), "bins of equal width in the logarithm")};
  return {{.name = "histogram",
           .summary = "Counts of the values in bins",
           .example = "points.h5:/data --bins 100 -o counts.h5",
           .options =
               join({own, cell_options<HistogramOptions>(), {nan_option()}, reading_options(), running_options(false)}),
           .check = check_histogram},
          prepare_histogram,
          histogram_figures,
          summarize_histogram};
}

}  // namespace shardrun
