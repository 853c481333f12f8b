// Which GPU each rank uses.
#pragma once

#include "comm/world.hpp"

namespace shardrun {

struct Placement {
  int gpu = -1;  // none unless every rank has one
  std::string why_none;
  int sharers = 1;  // the ranks on this rank's GPU
  bool all_distinct = false;

  bool has_gpu() const { return gpu >= 0; }
};

// A collective call.
Placement place_on_gpus(World& world);

}  // namespace shardrun
