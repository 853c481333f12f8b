#include "io/listing.hpp"
#include "ops/kmeans/clustering.hpp"
#include "ops/kmeans/files.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

using namespace kmeans;

Scaling read_scaling(Context& context, const Input& centroids) {
  const auto is_scaling = [](const Listed& listed) { return listed.path == "/offset" || listed.path == "/factor"; };
  if (std::ranges::none_of(list_datasets(centroids.stacks().front()->parts().front().file), is_scaling)) return {};
  const auto read = [&](const char* name) {
    const Input& values = context.open_whole(context.step.kmeans.model + ":/" + name, "model");
    if (values.shape() != Shape{centroids.columns()})
      throw bad_input("{} needs one value for each of the {} columns", values.name(), centroids.columns());
    return read_finite(values);
  };
  return {read("offset"), read("factor")};
}

void predict(Context& context, Team& team, Journal& journal, const Input& input, const Input& model,
             const std::vector<Target>& targets) {
  const Index k = model.rows();
  const auto centroids = read_finite(model);
  const Scaling scaling = read_scaling(context, model);
  Points points(team, {.input = input,
                       .scaling = scaling,
                       .given = centroids,
                       .most_centroids = k,
                       .all_centroids = k,
                       .many_passes = false,
                       .scratch_folder = context.results.folder()});
  Clustering clustering(points, k);
  clustering.set(centroids.data(), k);
  const Model& sealed = clustering.sealed(k);

  Pass pass(team, journal, {input.rows()}, Axis::all, points.rows().demands());
  pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
    KmeansKernels& kernels = worker.backend().kmeans();
    const Batch batch = points.rows().unlabelled(worker, tile.steps);
    kernels.assign(batch, sealed, {});
    kernels.put_roots(batch, clustering.distances(worker, batch), points.space().metric.scale,
                      worker.output(targets[1], tile.steps.size()));
    worker.store({&targets[1], 1}, tile.region);
    worker.store(targets[0], tile.region, batch.labels);
  });
}

}  // namespace

Operation prepare_predict(Context& context) {
  const Input& input = context.open_table();
  const Input& model = context.open_whole(context.step.kmeans.model + ":/centroids", "model");
  const Index k = model.rows();
  if (model.columns() != input.columns()) {
    throw bad_input("the model {} has {} columns, but {} has {}", model.name(), model.columns(), input.name(),
                    input.columns());
  }
  if (k * model.columns() == 0 || k > max_clusters)
    throw bad_input("{} must hold from 1 to {} centroids", model.name(), max_clusters);
  const bool may_be_missing = input.missing().declared;
  const auto targets = context.results.declare({labels_target(input.rows(), may_be_missing),
                                                Target::of("distances", Type::f64, {input.rows()}, may_be_missing)});
  const auto compute = [&context, &input, &model, targets](Team& team, Journal& journal) -> Json {
    predict(context, team, journal, input, model, targets);
    return {{"k", model.rows()}, {"rows", input.rows()}};
  };
  return {compute, workload_of(input, k, k, 2), false};
}

}  // namespace shardrun
