// Starting centroids, the same on any ranks and device.
#pragma once

#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {

bool is_seeding_method(std::string_view name);

// Fewer than k come back if the input has fewer usable rows.
Centroids seed(Points& points, std::string_view method, Index k, std::uint64_t random_seed);

}  // namespace shardrun::kmeans
