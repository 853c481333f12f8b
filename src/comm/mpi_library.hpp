// Whether there is an MPI library, and what it can do. All of it may be asked before MPI starts.
#pragma once

#include <string>

namespace shardrun {

// Loads the library. Returns why it cannot be had, or else an empty text.
const std::string& why_no_mpi();

// Empty if there is no library.
std::string mpi_version();

// Whether threads that take turns in this version need MPI_THREAD_MULTIPLE. For MPI_THREAD_SERIALIZED, Open MPI before
// 4.1.7 and 5.0.4 puts UCX in single-thread mode, in which one thread's stores to the device may be lost to the next.
bool mishandles_serialized_threads(const std::string& version);

// Whether MPI_Init returns there. Open MPI 4 ends the process in it, unless it was built with Slurm's or Cray's PMI.
bool starts_under_srun_without_pmix();

}  // namespace shardrun
