// What kmeans and predict read besides the data, and the labels that both write.
#pragma once

#include "ops/context.hpp"
#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {

// All of a small input, which must be finite.
std::vector<double> read_finite(const Input& input);

Target labels_target(Index rows, bool may_be_missing);

// A guess at the arithmetic of some passes, for the choice of device.
double core_seconds(const Input& input, Index k, Index passes);

}  // namespace shardrun::kmeans
