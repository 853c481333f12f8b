#include "ops/predict/every_pair.hpp"

#include "kernels/kmeans/every_pair.hpp"

namespace shardrun::kmeans {

EveryPair::EveryPair(Points& points, const StoredCentroids& stored, Index k)
    : model_{.space = points.space(), .k = static_cast<int>(k)} {
  Executor& executor = points.executor();
  if (!executor.on_gpu() && model_.space.metric.is_identity()) {
    model_.centroids = model_.placed = const_cast<double*>(stored.values.as<double>());  // which are only read
    return;
  }
  copy_.emplace(points, points.space(), k).set(stored.values);
  model_.centroids = copy_->model().centroids;
  model_.placed = copy_->model().placed;
  executor.lead().backend().kmeans().place(model_, as_labels({0, k}));
}

Footprint EveryPair::footprint(Executor& executor, Index columns, Index k) {
  // For each centroid a row has a label, a distance and a result.
  return {.rows = {.scratch_row_bytes = 20 * k}, .model_bytes = Centroids::bytes(executor, {.columns = columns}, k)};
}

Batch EveryPair::measure(Worker& worker, const Batch& batch) const {
  const Index pairs = batch.rows.rows * model_.k;
  const Batch all{.rows = batch.rows,
                  .labels = worker.scratch<Label>(slot::other_labels, pairs),
                  .weights = batch.weights,
                  .distances = worker.scratch<double>(slot::other_distances, pairs),
                  .labels_per_row = model_.k};
  Backend& backend = worker.backend();
  backend.run(ListLabels{all});
  backend.kmeans().distances(all, model_);
  backend.run(TakeNearest{all, batch});
  return all;
}

}  // namespace shardrun::kmeans
