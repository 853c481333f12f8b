#include "ops/kmeans/lloyd.hpp"
#include "ops/kmeans/seeding.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

using kmeans::Centroids;

Centroids read_centroids(const Input& given, Index k, Index columns) {
  if (given.rows() != k || given.columns() != columns) {
    throw bad_input("--init {} has {} rows of {} columns, but -k is {} and the data has {} columns", given.name(),
                    given.rows(), given.columns(), k, columns);
  }
  const Buffer stored = Buffer::host(8 * k * columns);
  const View view = given.read(Region::of_rows({0, k}, columns), stored.data());
  Centroids centroids(k * columns);
  with_type(view.type, [&]<class T>(T) {
    for (Index i = 0; i < view.size(); ++i) {
      const T value = view.as<T>()[i];
      centroids[i] = static_cast<double>(value);
      if (view.missing.is(value) || !is_finite(centroids[i]) || static_cast<long double>(value) != centroids[i]) {
        throw bad_input("--init {} has no finite float64 value at {}", given.name(), describe_place(given.shape(), i));
      }
    }
  });
  return centroids;
}

// A guess, for the choice of device: twenty iterations at ten billion terms a second.
double core_seconds(const Input& input, const KmeansOptions& options) {
  const auto passes = static_cast<double>(std::min<Index>(options.max_iterations, 20) + 1);
  return passes * static_cast<double>(count_of(input.shape())) * static_cast<double>(options.k + 8) / 1e10;
}

// The square root of inertia / rows, which may be in range where the inertia itself underflows.
double root_mean(Binary inertia, Index rows) {
  const int half_power = inertia.top() / 2;
  return std::ldexp(std::sqrt(inertia.scaled(-2 * half_power).nearest() / static_cast<double>(rows)), half_power);
}

}  // namespace

Json run_kmeans(Context& context) {
  const KmeansOptions& options = context.step.kmeans;
  const Index k = options.k;
  const Input input = context.open(context.step.inputs.front());
  const auto require_rows = [&](Index rows, const char* kind) {
    if (k > rows) throw bad_input("-k {} is more than the {} {} of {}", k, rows, kind, input.name());
  };
  require_rows(input.rows(), "rows");
  if (input.columns() == 0) throw bad_input("{} has no columns", input.name());
  const bool seeds = kmeans::is_seeding_method(options.init);
  Centroids start = seeds ? Centroids{} : read_centroids(context.open(options.init), k, input.columns());

  Target labels = Target::of("labels", Type::i32, {input.rows()});
  if (input.missing().declared) labels.spec.fill_bits = bits_of(no_label);
  const auto targets = context.results.declare(
      {Target::of("centroids", Type::f64, {k, input.columns()}), labels, Target::of("sizes", Type::i64, {k})});
  Team& team = context.start(core_seconds(input, options));

  kmeans::Points points(team, input, k, start, context.results.folder());
  if (seeds) start = kmeans::seed(points, options.init, k, context.step.seed);
  require_rows(std::ssize(start) / input.columns(), "complete rows");
  kmeans::Lloyd lloyd(points, start);
  const Index rows = lloyd.rows_in_use();
  require_rows(rows, "complete rows");

  Index iterations = 0;
  bool converged = false;
  for (; !converged && iterations < options.max_iterations; ++iterations) {
    converged = static_cast<double>(lloyd.iterate()) <= options.tolerance * static_cast<double>(rows);
  }
  const Binary inertia = lloyd.inertia();
  if (!is_finite(inertia.nearest())) throw bad_input("overflow: the inertia of {} does not fit float64", input.name());

  points.rows().read([&](Worker& worker, const Batch& batch, Range place) {
    worker.store(targets[1], Region::flat(place), batch.labels);
  });
  if (context.world.is_root()) {
    context.results.write(targets[0], Region::of_rows({0, k}, input.columns()), lloyd.centroids().data());
    context.results.write(targets[2], Region::flat({0, k}), lloyd.sizes().data());
  }
  if (const Index used = k - std::ranges::count(lloyd.sizes(), 0); used < k && !context.results.is_verifying()) {
    context.world.say(fmt::format("{} of {} clusters are in use", used, k));
  }
  return {{"k", k},
          {"inertia", inertia.nearest()},
          {"rmse", root_mean(inertia, rows)},
          {"iterations", iterations},
          {"converged", converged}};
}

}  // namespace shardrun
