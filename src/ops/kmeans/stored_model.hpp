// All that predict needs of an output of kmeans.
#pragma once

#include "ops/kmeans/stored_centroids.hpp"

namespace shardrun::kmeans {

struct StoredModel {
  // Opens one of the output's other data sets by its name.
  using Opener = std::function<const Input&(const char* name)>;

  std::shared_ptr<const StoredCentroids> centroids;  // none until they are loaded
  Scaling scaling;
  Attributes attributes;

  void read_scaling(Index columns, const Opener& open);
  // Checks the centroids. They stay where they are if that is the back end's GPU, and come to the host otherwise.
  void load_centroids(Backend& backend, const Input& input, bool is_cosine);
};

inline bool has_cosine_metric(const Attributes& attributes) {
  return attribute_or_empty<std::string>(attributes, "metric") == "cosine";
}

}  // namespace shardrun::kmeans
