// Starting centroids, the same on any ranks and device.
#pragma once

#include "ops/kmeans/clustering.hpp"

namespace shardrun::kmeans {

enum class Seeding : std::uint8_t { plus_plus, random, first, given };

Seeding seeding_named(std::string_view init);

// About how many rows the default seeding samples; zero if it takes them all.
Index sample_size(Index rows, Index k);

// The most centroids that the default seeding has at once.
inline Index seeding_capacity(Index k) { return 2 * k; }

// Sets the first k centroids. Returns fewer than k if there are no more rows to start from. A collective call.
Index seed(Clustering& clustering, Seeding method, Index k, Random random);

}  // namespace shardrun::kmeans
