// All that predict needs of an output of kmeans, checked and on the host.
#pragma once

#include "ops/kmeans/files.hpp"

namespace shardrun::kmeans {

struct StoredModel {
  // Opens one of the output's other data sets by its name.
  using Opener = std::function<const Input&(const char* name)>;

  StoredCentroids centroids;
  Scaling scaling;
  Attributes attributes;

  // `open_scaling` is empty if the columns were not standardised.
  static StoredModel read(const Input& centroids, const Attributes& attributes, const Opener& open_scaling);
};

}  // namespace shardrun::kmeans
