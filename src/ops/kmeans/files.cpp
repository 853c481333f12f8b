#include "ops/kmeans/files.hpp"

namespace shardrun::kmeans {

std::shared_ptr<const Input> open_weights(Context& context, const Features& features, const std::string& text) {
  if (text.empty()) return nullptr;
  auto weights = features.open_by_row(context, text, "weights", context.step.nan);
  if (weights->columns() != 1)
    throw bad_input("--weights {} has {} columns, but needs one value a row", weights->name(), weights->columns());
  return weights;
}

Target labels_target(const Features& features, bool may_be_missing) {
  Target labels = features.by_row(Target::of("labels", Type::i32, {}));
  if (may_be_missing) labels.spec.fill_bits = bits_of(no_label);
  return labels;
}

Target distances_target(const Features& features, bool may_be_missing, bool keeps_units) {
  Target distances = features.by_row(Target::of("distances", Type::f64, {}, may_be_missing));
  if (keeps_units) distances.spec.units = units_of(features.table());
  return distances;
}

void store_labels(Worker& worker, const Batch& batch, const Region& region, const Space& space, const Target& labels,
                  const Target* distances) {
  if (distances != nullptr) {
    worker.backend().kmeans().put_roots(batch, space.metric.scale, worker.output(*distances, region));
    worker.store({distances, 1}, region);
  }
  worker.store(labels, region, batch.labels);
}

Workload workload_of(const Input& input, Index k, double meetings, Index more_bytes) {
  constexpr double terms_a_second = 3e10;
  constexpr Index bytes_a_coordinate = 36;  // in all the forms that labelling takes
  return {.core_seconds =
              meetings * static_cast<double>(input.rows()) * static_cast<double>(input.columns() + 4) / terms_a_second,
          .model_bytes =
              std::min(k * (input.columns() + 2), max_elements / bytes_a_coordinate) * bytes_a_coordinate + more_bytes,
          .keeps_rows = true};
}

}  // namespace shardrun::kmeans
