#pragma once

#include "kernels/kmeans/kernels.hpp"

namespace shardrun::cpu {

// See KmeansKernels::find_partners().
void find_partners(const Model& model, const double* weights, Labels labels, Partner* partners);

}  // namespace shardrun::cpu
