// This process as one rank of a job. It starts and ends MPI, watches the other ranks, and gives the library its hooks.
#pragma once

#include "cli/process/console.hpp"
#include "cli/process/heartbeat.hpp"

namespace shardrun {

// Sets the variables that CUDA and NCCL read. Call it before any thread starts.
void prepare_environment();

class Process {
 public:
  // Without a launcher there is one rank, and MPI is never started. A rank that stops responding ends the job within
  // `timeout` seconds.
  explicit Process(double timeout);

  World& world() { return world_; }

  // Not a destructor, since it waits for every rank. The process must exit next.
  void finish();

 private:
  World start_world(Timeouts timeouts);

  ProgressDisplay display_;
  std::optional<Watchdog> watchdog_;  // if MPI was started
  World world_;
  std::optional<Heartbeat> heartbeat_;  // if there are several ranks
};

}  // namespace shardrun
