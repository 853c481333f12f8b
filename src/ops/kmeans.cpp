#include "ops/kmeans/files.hpp"
#include "ops/kmeans/fit.hpp"
#include "ops/line_statistics.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

using namespace kmeans;

std::optional<Input> open_weights(Context& context, const Input& input) {
  if (context.step.kmeans.weights.empty()) return {};
  Input weights = context.open_beside(input, context.step.kmeans.weights, "--weights", context.step.nan);
  if (weights.columns() != 1)
    throw bad_input("--weights {} has {} columns, but needs one value a row", weights.name(), weights.columns());
  return weights;
}

std::vector<double> read_start(Context& context, const Input& input) {
  const KmeansOptions& options = context.step.kmeans;
  if (seeding_named(options.init) != Seeding::given) return {};
  if (options.sweeps) throw bad_input("--init {} fixes k, so -k cannot be a range", options.init);
  const Input given = context.open_whole(options.init);
  if (given.rows() != options.most_k || given.columns() != input.columns()) {
    throw bad_input("--init {} has {} rows of {} columns, but -k is {} and the data has {} columns", given.name(),
                    given.rows(), given.columns(), options.most_k, input.columns());
  }
  return read_finite(given);
}

Scaling standardize(const Context& context, Team& team, const Input& input) {
  std::vector<Target> targets;
  for (const char* name : {"mean", "std"}) {
    targets.push_back(Target::of(name, Type::f64, {input.columns()}));
    targets.back().written = false;
    targets.back().printed = true;
  }
  targets = context.results.declare(targets);
  write_line_statistics(team, input, Axis::down_columns, {Stat::mean, Stat::std}, targets);
  for (Worker& worker : team.workers()) worker.release();

  Scaling scaling;
  for (const std::int64_t mean : context.results.collect(targets[0]))
    scaling.offsets.push_back(same_bits<double>(mean));
  for (const std::int64_t spread : context.results.collect(targets[1])) {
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

void write_model(const Context& context, Clustering& clustering, const Fits& fits, const Scaling& scaling,
                 bool may_be_missing) {
  std::vector small{SmallResult::of("sizes", clustering.sizes()), SmallResult::of("moved", fits.best.moved)};
  if (!scaling.offsets.empty())
    small.insert(small.end(), {SmallResult::of("offset", scaling.offsets), SmallResult::of("factor", scaling.factors)});
  if (context.step.kmeans.sweeps) {
    small.insert(small.end(),
                 {SmallResult::of("sweep_k", fits.by_k, &Fit::k),
                  SmallResult::of("sweep_inertia", fits.by_k, [](const Fit& fit) { return fit.inertia.nearest(); }),
                  SmallResult::of("sweep_rmse", fits.by_k, &Fit::rmse),
                  SmallResult::of("sweep_score", fits.by_k,
                                  [](const Fit& fit) { return std::isnan(fit.score) ? not_a_number : fit.score; })});
  }
  Points& points = clustering.points();
  std::vector targets{labels_target(points.count(), may_be_missing),
                      Target::of("centroids", Type::f64, {clustering.k(), points.space().columns})};
  for (const SmallResult& result : small) targets.push_back(result.target);
  targets = context.results.declare(targets);

  points.rows().read_tiles([&](Worker& worker, const Batch& batch, Range rows) {
    worker.store(targets[0], Region::flat(rows), batch.labels);
  });
  if (!context.world.is_root()) return;
  constexpr Index piece = 1 << 16;
  const Range values{0, count_of(targets[1].spec.shape)};
  for (Index i = 0; i < values.pieces(piece); ++i)
    points.team().lead().store(targets[1], Region::flat(values.piece(i, piece)), clustering.centroids() + i * piece);
  for (std::size_t i = 0; i < small.size(); ++i)
    context.results.write(targets[2 + i], Region::flat({0, std::ssize(small[i].words)}), small[i].words.data());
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

}  // namespace

Json run_kmeans(Context& context) {
  const KmeansOptions& options = context.step.kmeans;
  const Index k = options.most_k;
  const Input input = context.open_table();
  if (k > input.rows()) throw bad_input("-k {} is more than the {} rows of {}", k, input.rows(), input.name());
  if (input.columns() == 0) throw bad_input("{} has no columns", input.name());
  const auto weights = open_weights(context, input);
  const auto given = read_start(context, input);
  context.results.claim();

  const bool searches = seeding_named(options.init) == Seeding::plus_plus;
  const Index passes = (std::min<Index>(options.max_iterations, 30) + (searches ? 10 : 1)) *
                       std::min<Index>(options.restarts, 1000) * (k - options.least_k + 1);
  const Index all_centroids = searches ? k + seeding_capacity(k) : k;
  Team& team = context.start(workload_of(input, k, all_centroids, passes));
  const Scaling scaling = options.standardize ? standardize(context, team, input) : Scaling{};
  Points points(team, {.input = input,
                       .weights = weights ? &*weights : nullptr,
                       .scaling = scaling,
                       .given = given,
                       .most_centroids = searches ? seeding_capacity(k) : k,
                       .all_centroids = all_centroids,
                       .sample_rows = searches ? sample_size(input.rows(), k) : 0,
                       .many_passes = passes > 6,
                       .scratch_folder = context.results.folder()});
  Clustering clustering(points, k);
  const Fits fits = fit_all(clustering, context.step, given, input.name());
  for (const Fit& fit : fits.by_k) {
    if (!is_finite(fit.inertia.nearest()))
      throw bad_input("overflow: the inertia of {} does not fit float64", input.name());
  }

  write_model(context, clustering, fits, scaling, input.missing().declared || (weights && weights->missing().declared));
  if (const Index unused = std::ranges::count(clustering.sizes(), 0); unused > 0 && !context.results.is_verifying()) {
    context.world.say(fmt::format("{} of {} clusters are in use", clustering.k() - unused, clustering.k()));
  }
  return report(fits, options.sweeps);
}

}  // namespace shardrun
