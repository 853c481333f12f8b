// The kernels of cells, which cpu/cells/kernels.cpp and cuda/cells.cu compile over their own loops.
#pragma once

#include "kernels/backend_on.hpp"
#include "kernels/cells/add.hpp"
#include "kernels/cells/find_groups.hpp"
#include "kernels/cells/finish.hpp"

namespace shardrun {

template void run_kernel<DeviceLoops>(Backend&, const cells::Measure&);
template void run_kernel<DeviceLoops>(Backend&, const cells::FindGroups&);
template void run_kernel<DeviceLoops>(Backend&, const cells::FindGroupRange&);
template void run_kernel<DeviceLoops>(Backend&, const cells::ClearExtremes&);
template void run_kernel<DeviceLoops>(Backend&, const cells::MoveCarries&);
template void run_kernel<DeviceLoops>(Backend&, const cells::Absorb&);
template void run_kernel<DeviceLoops>(Backend&, const cells::AdoptKeys&);
template void run_kernel<DeviceLoops>(Backend&, const cells::AddTile&);
template void run_kernel<DeviceLoops>(Backend&, const cells::FinishCells&);

}  // namespace shardrun
