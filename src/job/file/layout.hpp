// How many ranks sbatch's options come to, and with how much memory.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "kernels/portable.hpp"

namespace shardrun::job {

// By long name. A flag has no value.
using SbatchOptions = std::map<std::string, std::optional<std::string>>;

// Zero where the options do not say.
struct Layout {
  Index ranks = 0;
  Index memory = 0;  // a rank
};

// Unless the options count the tasks, adds those that give one rank a GPU or, without GPUs, one a node.
void choose_tasks(SbatchOptions& options);

// Slurm binds each task to its GPUs where it counts them by task. NCCL needs a rank to see its neighbours' too.
void leave_gpus_unbound(SbatchOptions& options);

Layout layout_of(const SbatchOptions& options);

}  // namespace shardrun::job
