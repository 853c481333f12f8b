#include "kernels/gather.hpp"

#include "kernels/backend_on.hpp"
#include "kernels/cpu/loops.hpp"

template void shardrun::run_kernel<shardrun::cpu::Loops>(Backend&, const Gather&);
