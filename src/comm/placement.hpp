// Which GPU each rank uses.
#pragma once

#include "comm/world.hpp"
#include "kernels/backend.hpp"

namespace shardrun {

struct Placement {
  int gpu = -1;  // none unless every rank has one
  std::string why_none;
  int sharers = 1;  // the ranks on this rank's GPU
  bool all_distinct = false;
  // Every rank sees the GPUs of the other ranks on its host. NCCL fails otherwise, when it maps their memory.
  bool peers_are_visible = false;
  bool lacks_working_gpu = false;  // some rank sees GPUs, but no kernel runs on any of them

  bool has_gpu() const { return gpu >= 0; }
};

// Each rank's device number, given the GPUs that each rank of one host sees. A launcher may show every rank its own
// device 0, so only UUIDs tell GPUs apart. A rank takes the least used, and those with the fewest to choose from go
// first.
std::vector<int> choose_gpus(const std::vector<std::vector<GpuId>>& visible);

bool see_each_others_choices(const std::vector<std::vector<GpuId>>& visible, const std::vector<int>& choices);

// A GPU counts only if a kernel runs on it. A rank gets its `preferred` device number, if that counts. A collective
// call.
Placement place_on_gpus(World& world, int preferred = -1);

// Whether each rank would have a GPU to itself, by the driver's list alone, which takes no CUDA context. A collective
// call.
bool lists_a_gpu_a_rank(World& world);

}  // namespace shardrun
