// GPU memory for a process that makes many short calls, in which cudaMalloc() would take longer than the kernels.
#pragma once

#include "kernels/backend.hpp"

namespace shardrun {

// What this back end allocates goes back to a pool when it is freed, which keeps up to half of the GPU's memory. The
// driver takes idle memory from the pool when another allocation of the process needs it.
std::unique_ptr<Backend> make_pooled_gpu_backend(int gpu);

// Gives the pool's idle memory back to the system.
void trim_gpu_pool(int gpu);

}  // namespace shardrun
