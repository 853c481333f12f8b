// The kernels that let a call use a caller's arrays and model as they are.
#include "kernels/backend_on.hpp"
#include "kernels/cuda/loops.cuh"
#include "kernels/find_nan.hpp"
#include "kernels/gather.hpp"
#include "kernels/kmeans/every_pair.hpp"

namespace shardrun {

template void run_kernel<gpu::Loops>(Backend&, const FindNan&);
template void run_kernel<gpu::Loops>(Backend&, const Gather&);
template void run_kernel<gpu::Loops>(Backend&, const kmeans::ListLabels&);
template void run_kernel<gpu::Loops>(Backend&, const kmeans::PutSquares&);
template void run_kernel<gpu::Loops>(Backend&, const kmeans::TakeNearest&);

}  // namespace shardrun
