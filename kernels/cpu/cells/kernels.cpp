#include "kernels/cpu/loops.hpp"

namespace shardrun {
using DeviceLoops = cpu::Loops;
}

#include "kernels/cells/instances.hpp"
