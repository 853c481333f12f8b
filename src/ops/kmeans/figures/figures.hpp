// What the HTML report shows of a k-means result.
#pragma once

#include "report/figures.hpp"

namespace shardrun::report {

Figures kmeans_figures(const Result& result);

}  // namespace shardrun::report
