// Fits models: restarts, the sweep over k, and what a checkpoint keeps of them.
#pragma once

#include "engine/journal.hpp"
#include "ops/kmeans/method.hpp"

namespace shardrun::kmeans {

struct Fits {
  std::vector<Fit> by_k;
  Fit best;
};

// The method of the fit that the journal holds, which is `wanted` unless that fit was begun before there was a choice.
// A journal of another method starts over.
KmeansMethod continue_method(Journal& journal, KmeansMethod wanted, bool is_chosen_by_size);

// Continues from the journal's model, and calls `write` once `method` has the best one. A collective call.
void fit_all(Points& points, Centroids& centroids, Method& method, Journal& journal, const KmeansOptions& options,
             std::span<const double> given, const std::function<void(const Fits&)>& write);

}  // namespace shardrun::kmeans
