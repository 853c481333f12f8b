// What a KmeansModel holds.
#pragma once

#include "ops/kmeans/stored_model.hpp"
#include "shardrun/session.hpp"

namespace shardrun {

struct KmeansModel::State {
  std::shared_ptr<const kmeans::StoredModel> model;
  ArrayView centroids;  // the model's own, with the names and coordinates of their axes
};

}  // namespace shardrun
