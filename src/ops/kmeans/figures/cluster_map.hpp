// The clusters of a k-means result in two dimensions.
#pragma once

#include "report/result.hpp"

namespace shardrun::report {

// `by_size` lists the clusters from the largest. If the rows cannot be shown, the reason is added to `warnings`.
std::string cluster_map(const Result& result, const Array& labels, const Array& all_centroids,
                        const std::vector<Index>& by_size, Cells& warnings);

}  // namespace shardrun::report
