#include "ops/kmeans/centroids.hpp"

namespace shardrun::kmeans {

Space sketched_space(Executor& executor, Space space, Index k) {
  space.sketch_row_bytes = executor.lead().backend().kmeans().sketch_row_bytes(space, k);
  if (sketch_group * space.sketch_row_bytes > executor.budget().worker_bytes / 2) space.sketch_row_bytes = 0;
  return space;
}

Batch with_sketch(Worker& worker, Batch batch, const Space& space) {
  batch.keeps_sketch = false;
  batch.sketch = worker.scratch(slot::sketch, round_up(batch.rows.rows, sketch_group) * space.sketch_row_bytes);
  worker.backend().kmeans().sketch(batch, space);
  return batch;
}

Centroids::Centroids(Points& points, const Space& space, Index capacity)
    : points_(points), executor_(points.executor()), capacity_(capacity), model_{space} {
  Backend& backend = executor_.lead().backend();
  const Index bytes = 8 * capacity * model_.space.columns;
  centroids_ = backend.allocate(bytes);
  if (!model_.space.metric.is_identity()) placed_ = backend.allocate(bytes);
  filter_ = backend.allocate(backend.kmeans().filter_bytes(model_.space, capacity));
  model_.centroids = centroids_.data<double>();
  model_.placed = placed_.bytes() > 0 ? placed_.data<double>() : model_.centroids;
  model_.filter = filter_.data();
}

Index Centroids::bytes(Executor& executor, const Space& space, Index capacity) {
  return 16 * capacity * space.columns + executor.lead().backend().kmeans().filter_bytes(space, capacity);
}

void Centroids::set(const double* centroids, Index count) {
  executor_.lead().backend().copy(data(), centroids, 8 * count * model_.space.columns);
  executor_.lead().backend().wait();
}

void Centroids::set(const View& centroids) {
  if (centroids.type == Type::f64) return set(centroids.as<double>(), centroids.rows);
  Worker& lead = executor_.lead();
  lead.backend().convert(centroids, {data(), lead.fault_word(), Type::f64});
}

std::vector<double> Centroids::download(Index count) const {
  return copy_to_host(executor_.lead().backend(), data(), count * model_.space.columns);
}

void Centroids::merge(Label into, Label other, double share) {
  Backend& backend = executor_.lead().backend();
  const Index columns = model_.space.columns;
  auto merged = copy_to_host(backend, data() + into * columns, columns);
  const auto theirs = copy_to_host(backend, data() + other * columns, columns);
  for (Index i = 0; i < columns; ++i) merged[i] = (1 - share) * merged[i] + share * theirs[i];
  copy_to_device(backend, merged, data() + into * columns);
  points_.normalize(executor_.lead(), data() + into * columns, 1);
}

void Centroids::move_to_rows(const std::vector<Label>& labels, const std::vector<Index>& rows) {
  Worker& lead = executor_.lead();
  const Index count = std::ssize(rows);
  auto* fetched = lead.scratch<double>(slot::gathered_rows, count * model_.space.columns);
  points_.fetch(rows, fetched);
  std::vector<Pick> picks(count);
  for (Index i = 0; i < count; ++i) picks[i] = {i, labels[i]};
  lead.backend().kmeans().gather({fetched, Type::f64, count, model_.space.columns}, lead.upload(slot::picks, picks),
                                 count, data());
}

const Model& Centroids::seal(Index k, bool fresh) {
  model_.k = static_cast<int>(k);
  executor_.for_each_share({0, k}, model_.space.columns / 2 + 1, [&](Worker& worker, Range labels) {
    worker.backend().kmeans().place(model_, as_labels(labels));
    worker.backend().kmeans().pack(model_, as_labels(labels));
  });
  executor_.lead().backend().kmeans().seal(model_, fresh);
  return model_;
}

}  // namespace shardrun::kmeans
