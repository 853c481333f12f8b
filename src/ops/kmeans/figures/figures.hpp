// What the HTML report shows of the outputs of kmeans and predict.
#pragma once

#include "report/figures.hpp"

namespace shardrun::report {

Figures kmeans_figures(const Result& result);
Figures predict_figures(const Result& result);

}  // namespace shardrun::report
