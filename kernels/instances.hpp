// The operations' own kernels. Only cpu/backend.cpp and cuda/backend.cu include this list, and each compiles it over
// its own loops.
#pragma once

#include "kernels/add.hpp"
#include "kernels/backend_on.hpp"
#include "kernels/scan.hpp"
#include "kernels/sos.hpp"

namespace shardrun {

#ifdef __CUDACC__
using DeviceLoops = gpu::Loops;
#else
using DeviceLoops = cpu::Loops;
#endif

template void run_kernel<DeviceLoops>(Backend&, const elementwise::Add&);
template void run_kernel<DeviceLoops>(Backend&, const SumSquares&);
template void run_kernel<DeviceLoops>(Backend&, const scan::Totals&);
template void run_kernel<DeviceLoops>(Backend&, const scan::Advance&);
template void run_kernel<DeviceLoops>(Backend&, const scan::Apply&);

}  // namespace shardrun
