#include "kernels/cuda/loops.cuh"

namespace shardrun {
using DeviceLoops = gpu::Loops;
}

#include "kernels/cells/instances.hpp"
