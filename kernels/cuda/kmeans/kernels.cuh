#pragma once

#include <memory>

#include "kernels/cuda/runtime.cuh"
#include "kernels/kmeans/kernels.hpp"

namespace shardrun::gpu {

std::unique_ptr<KmeansKernels> make_kmeans_kernels(const Stream& stream);

}  // namespace shardrun::gpu
