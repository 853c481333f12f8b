#include "ops/kmeans/stored_model.hpp"

namespace shardrun::kmeans {

StoredModel StoredModel::read(const Input& centroids, const Attributes& attributes, const Opener& open_scaling) {
  StoredModel model{.centroids = read_centroids(centroids), .attributes = attributes};
  if (!open_scaling) return model;
  const auto by_column = [&](const char* name) {
    const Input& values = open_scaling(name);
    if (count_of(values.shape()) != centroids.columns())
      throw bad_input("{} needs one value for each of the {} columns", values.name(), centroids.columns());
    return read_finite(values);
  };
  model.scaling = {by_column("offset"), by_column("factor")};
  return model;
}

}  // namespace shardrun::kmeans
