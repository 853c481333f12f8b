// The GPU's k-means assignment.
#pragma once

#include "kernels/cuda/runtime.cuh"
#include "kernels/kmeans/model.hpp"

namespace shardrun::gpu {

// Keeps its scratch memory from call to call.
class Assigner {
 public:
  void assign(const Stream& stream, const Batch& batch, const Model& model, const ClusterSums& sums);

 private:
  Buffer scratch_;
};

}  // namespace shardrun::gpu
