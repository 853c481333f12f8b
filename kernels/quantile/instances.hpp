// Only cpu/quantile.cpp and cuda/quantile.cu include this list, after they have defined their loops.
#pragma once

#include "kernels/backend_on.hpp"
#include "kernels/quantile/blocks.hpp"
#include "kernels/quantile/selection.hpp"
#include "kernels/quantile/tiles.hpp"

namespace shardrun {

template void run_kernel<quantile::DeviceLoops>(Backend&, const quantile::MakeKeys&);
template void run_kernel<quantile::DeviceLoops>(Backend&, const quantile::NumberCells&);
template void run_kernel<quantile::DeviceLoops>(Backend&, const quantile::OverBlock<quantile::CountInBins>&);
template void run_kernel<quantile::DeviceLoops>(Backend&, const quantile::OverBlock<quantile::PickCandidates>&);
template void run_kernel<quantile::DeviceLoops>(Backend&, const quantile::OverBlock<quantile::SortStep>&);
template void run_kernel<quantile::DeviceLoops>(Backend&, const quantile::Allot&);
template void run_kernel<quantile::DeviceLoops>(Backend&, const quantile::Select&);

}  // namespace shardrun
