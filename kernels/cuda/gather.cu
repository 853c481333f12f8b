#include "kernels/backend_on.hpp"
#include "kernels/cuda/loops.cuh"
#include "kernels/gather.hpp"

template void shardrun::run_kernel<shardrun::gpu::Loops>(Backend&, const Gather&);
