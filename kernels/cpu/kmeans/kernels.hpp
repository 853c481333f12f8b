#pragma once

#include <memory>

#include "kernels/kmeans/kernels.hpp"

namespace shardrun::cpu {

std::unique_ptr<KmeansKernels> make_kmeans_kernels();

}  // namespace shardrun::cpu
