#include "ops/kmeans/files.hpp"
#include "ops/kmeans/fit.hpp"
#include "ops/line_statistics.hpp"
#include "ops/operations.hpp"
#include "report/origin.hpp"

namespace shardrun {
namespace {

using namespace kmeans;

const Input* open_weights(Context& context, const Input& input) {
  if (context.step.kmeans.weights.empty()) return nullptr;
  const Input& weights = context.open_beside(input, context.step.kmeans.weights, "weights", context.step.nan);
  if (weights.columns() != 1)
    throw bad_input("--weights {} has {} columns, but needs one value a row", weights.name(), weights.columns());
  return &weights;
}

const Input* open_start(Context& context, const Input& input) {
  const KmeansOptions& options = context.step.kmeans;
  if (seeding_named(options.init) != Seeding::given) return nullptr;
  if (options.sweeps) throw bad_input("--init {} fixes k, so -k cannot be a range", options.init);
  const Input& given = context.open_whole(options.init, "init");
  if (given.rows() != options.most_k || given.columns() != input.columns()) {
    throw bad_input("--init {} has {} rows of {} columns, but -k is {} and the data has {} columns", given.name(),
                    given.rows(), given.columns(), options.most_k, input.columns());
  }
  return &given;
}

Scaling standardize(Team& team, const Input& input) {
  std::vector<Target> targets;
  for (const char* name : {"mean", "std"}) {
    targets.push_back(Target::of(name, Type::f64, {input.columns()}));
    targets.back().printed = true;
  }
  Results in_memory(team.world(), team.seconds(), "");
  targets = in_memory.declare(targets);
  Journal unsaved;
  write_line_statistics(team, unsaved, input, Axis::down_columns, {Stat::mean, Stat::std}, targets);
  team.release();

  Scaling scaling;
  for (const std::int64_t mean : in_memory.collect(targets[0])) scaling.offsets.push_back(same_bits<double>(mean));
  for (const std::int64_t spread : in_memory.collect(targets[1])) {
    scaling.factors.push_back(spread == 0 ? 1 : 1 / same_bits<double>(spread));
    if (std::isinf(scaling.factors.back()))
      throw bad_input("overflow: column {} of {} varies too little to standardize", scaling.factors.size() - 1,
                      input.name());
  }
  return scaling;
}

// A data set that is at hand on every rank.
struct SmallResult {
  Target target;
  std::vector<std::int64_t> words;

  template <class Values, class Projection = std::identity>
  static SmallResult of(const char* name, const Values& values, Projection projection = {}) {
    using Value = std::remove_cvref_t<decltype(std::invoke(projection, values.front()))>;
    SmallResult result{Target::of(name, is_float_v<Value> ? Type::f64 : Type::i64, {std::ssize(values)})};
    for (const auto& value : values) result.words.push_back(same_bits<std::int64_t>(std::invoke(projection, value)));
    return result;
  }
};

// All but the labels and the centroids.
std::vector<SmallResult> small_results(std::span<const Index> sizes, const Fits& fits, const Scaling& scaling,
                                       bool sweeps) {
  std::vector small{SmallResult::of("sizes", sizes), SmallResult::of("moved", fits.best.moved)};
  if (!scaling.offsets.empty())
    small.insert(small.end(), {SmallResult::of("offset", scaling.offsets), SmallResult::of("factor", scaling.factors)});
  if (sweeps) {
    small.insert(small.end(),
                 {SmallResult::of("sweep_k", fits.by_k, &Fit::k),
                  SmallResult::of("sweep_inertia", fits.by_k, [](const Fit& fit) { return fit.inertia.nearest(); }),
                  SmallResult::of("sweep_rmse", fits.by_k, &Fit::rmse),
                  SmallResult::of("sweep_score", fits.by_k,
                                  [](const Fit& fit) { return std::isnan(fit.score) ? not_a_number : fit.score; })});
  }
  return small;
}

Json json_of(const Fit& fit) { return {{"k", fit.k}, {"inertia", fit.inertia.nearest()}, {"rmse", fit.rmse}}; }

Json report(const Fits& fits, bool sweeps) {
  Json result = json_of(fits.best);
  result.update(
      {{"iterations", fits.best.moved.size()}, {"converged", fits.best.converged}, {"moved", fits.best.moved}});
  for (const Fit& fit : std::span(fits.by_k).first(sweeps ? fits.by_k.size() : 0)) {
    result["sweep"].push_back(json_of(fit));
    result["sweep"].back()["score"] = std::isnan(fit.score) ? Json() : json_number(fit.score);
  }
  return result;
}

class Kmeans {
 public:
  explicit Kmeans(Context& context) : context_(context), options_(context.step.kmeans), input_(context.open_table()) {
    const Index k = options_.most_k;
    if (k > input_.rows()) throw bad_input("-k {} is more than the {} rows of {}", k, input_.rows(), input_.name());
    if (input_.columns() == 0) throw bad_input("{} has no columns", input_.name());
    weights_ = open_weights(context, input_);
    start_ = open_start(context, input_);

    // The true shapes are known only at the end. These serve a dry run, and find a full disk early.
    const std::vector<double> by_column(options_.standardize ? input_.columns() : 0);
    declare(k, small_results(std::vector<Index>(k), {std::vector<Fit>(k - options_.least_k + 1)},
                             {by_column, by_column}, options_.sweeps));
  }

  Workload workload() const {
    return workload_of(input_, options_.most_k, all_centroids(), passes(options_.tolerance == 0 ? 30 : 8));
  }

  Json operator()(Team& team, Journal& journal) const {
    const Index k = options_.most_k;
    const auto given = start_ == nullptr ? std::vector<double>{} : read_finite(*start_);
    const Scaling scaling = options_.standardize ? standardize(team, input_) : Scaling{};
    Points points(team, {.input = input_,
                         .weights = weights_,
                         .scaling = scaling,
                         .given = given,
                         .most_centroids = searches() ? seeding_capacity(k) : k,
                         .all_centroids = all_centroids(),
                         .sample_rows = searches() ? sample_size(input_.rows(), k) : 0,
                         .many_passes = passes(30) > 6,
                         .scratch_folder = context_.results.folder()});
    Clustering clustering(points, k);
    const Fits fits = fit_all(clustering, journal, context_.step, given, input_.name());
    for (const Fit& fit : fits.by_k) {
      if (!is_finite(fit.inertia.nearest()))
        throw bad_input("overflow: the inertia of {} does not fit float64", input_.name());
    }

    write(points, fits.best, small_results(clustering.sizes(), fits, scaling, options_.sweeps));
    if (const Index unused = std::ranges::count(clustering.sizes(), 0); unused > 0 && !context_.results.is_verifying())
      context_.world.say(fmt::format("{} of {} clusters are in use", clustering.k() - unused, clustering.k()));
    return report(fits, options_.sweeps);
  }

 private:
  bool searches() const { return seeding_named(options_.init) == Seeding::plus_plus; }
  Index all_centroids() const { return options_.most_k + (searches() ? seeding_capacity(options_.most_k) : 0); }
  // If each fit takes so many iterations. A fit that proves longer can still move to a GPU.
  Index passes(Index iterations) const {
    return (std::min<Index>(options_.max_iterations, iterations) + (searches() ? 10 : 1)) *
           std::min<Index>(options_.restarts, 1000) * (options_.most_k - options_.least_k + 1);
  }

  std::vector<Target> declare(Index k, const std::vector<SmallResult>& small) const {
    const bool may_be_missing = input_.missing().declared || (weights_ != nullptr && weights_->missing().declared);
    std::vector targets{labels_target(input_.rows(), may_be_missing),
                        Target::of("centroids", Type::f64, {k, input_.columns()})};
    for (const SmallResult& result : small) targets.push_back(result.target);
    for (Target& target : targets) {
      const std::string& name = target.spec.name;
      target.spec.shape_is_a_guess = name == "moved" || (options_.sweeps && (name == "centroids" || name == "sizes"));
    }
    return context_.results.declare(targets);
  }

  void write(Points& points, const Fit& best, const std::vector<SmallResult>& small) const {
    Results& results = context_.results;
    const auto targets = declare(best.k, small);
    results.lay_out();
    const Progress::Stage stage(points.team().progress(), "writing");
    points.rows().read_tiles([&](Worker& worker, const Batch& batch, Range rows) {
      worker.store(targets[0], Region::flat(rows), batch.labels);
    });
    if (!context_.world.is_root()) return;
    results.write(targets[1], Region::flat({0, std::ssize(best.centroids)}), best.centroids.data());
    for (std::size_t i = 0; i < small.size(); ++i)
      results.write(targets[2 + i], Region::flat({0, std::ssize(small[i].words)}), small[i].words.data());
  }

  Context& context_;
  const KmeansOptions& options_;
  const Input& input_;
  const Input* weights_ = nullptr;
  const Input* start_ = nullptr;
};

}  // namespace

Operation prepare_kmeans(Context& context) {
  const Kmeans kmeans(context);
  const auto describe_table = [&context](Attributes& attributes) {
    attributes.merge(
        report::table_attributes(context.inputs().front(), context.step.selection, context.results.folder()));
  };
  return {.compute = kmeans,
          .workload = kmeans.workload(),
          .is_one_pass = false,
          .amend = describe_table,
          .reports_stages = true};
}

}  // namespace shardrun
