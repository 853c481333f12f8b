// The options of kmeans and predict.
#pragma once

#include "ops/common/check_step.hpp"

namespace shardrun::cli {

std::vector<Option> kmeans_options(const Option& seed);
std::vector<Option> predict_options();

// Notes which of Lloyd's options were given, and reports options that contradict each other.
void check_kmeans_options(const Given& given, Spelling spelling, CheckedStep& checked);

}  // namespace shardrun::cli
