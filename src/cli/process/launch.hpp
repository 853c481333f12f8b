// What the launcher says about this process, before MPI starts.
#pragma once

#include <optional>

#include "core/error.hpp"

namespace shardrun {

// Whether the environment describes a rank: this process, or the shell that it was typed into.
bool has_rank_environment();
// Whether a launcher started this process as one of its ranks.
bool is_launched();
// Whether it may have started others too. A sole rank does without MPI, whose start takes longer than many runs.
bool needs_mpi();

// Tasks of one launch that MPI has not joined. Each believes that it is alone, and all would write the same output.
struct UnjoinedTasks {
  int count;
  bool is_first;
  bool are_of_srun;

  Error refusal() const;
};
// Compares the launcher's count with MPI's.
std::optional<UnjoinedTasks> unjoined_tasks(int world_size);

}  // namespace shardrun
