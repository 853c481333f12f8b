#include "ops/kmeans/stored_model.hpp"

namespace shardrun::kmeans {

void StoredModel::read_scaling(Index columns, const Opener& open) {
  const auto by_column = [&](const char* name) {
    const Input& values = open(name);
    if (count_of(values.shape()) != columns)
      throw bad_input("{} needs one value for each of the {} columns", values.name(), columns);
    return read_finite(values);
  };
  scaling = {by_column("offset"), by_column("factor")};
}

void StoredModel::load_centroids(Backend& backend, const Input& input, bool is_cosine) {
  std::optional<StoredCentroids> borrowed = borrow_centroids(backend, input);
  const std::unique_ptr<Backend> host = borrowed ? nullptr : make_cpu_backend();
  auto loaded = std::make_shared<const StoredCentroids>(borrowed ? std::move(*borrowed) : read_centroids(input));
  if (is_cosine) require_unit_length(host ? *host : backend, *loaded, input.name());
  centroids = std::move(loaded);
}

}  // namespace shardrun::kmeans
