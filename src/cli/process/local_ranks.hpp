// The job's ranks on this host, as the system sees them. It needs no MPI.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <vector>

namespace shardrun {

struct LocalRanks {
  std::set<int> stopped;
  std::set<int> running;
  std::vector<pid_t> stopped_processes;
};

// Both come up empty unless the launcher speaks PMIx, as mpirun and srun --mpi=pmix do.
std::optional<int> launcher_rank();
LocalRanks find_local_ranks();

}  // namespace shardrun
