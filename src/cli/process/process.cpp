#include "cli/process/process.hpp"

#include "cli/process/forks.hpp"
#include "cli/process/job_exit.hpp"
#include "cli/process/launch.hpp"
#include "cli/process/signals.hpp"
#include "comm/communicator.hpp"

namespace shardrun {

void prepare_environment() {
  // CUDA starts in two thirds of the time with two hardware queues, which is all that tiles need.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
  // It would override the library's choice, and a blocked call has no deadline.
  unsetenv("NCCL_COMM_BLOCKING");
}

Process::Process(double timeout) : world_(start_world({timeout})) {
  if (!watchdog_) return;
  if (world_.size() == 1) {
    watchdog_->rest();
    return;
  }
  yield_to_job_exit();
  const StopSignalsBlocked blocked;
  world_.use_monitor(heartbeat_.emplace(world_, *watchdog_));
}

World Process::start_world(Timeouts timeouts) {
  Hooks hooks{.log = print_message,
              .show_progress = [this](const ProgressLine& line) { display_.show(line); },
              .end_progress = [this] { display_.clear(); },
              .should_stop = [] { return stop_signalled.load(); },
              .stop_message = "stopped by a signal",
              .exits_afterwards = true};
  if (!needs_mpi()) {
    hooks.in_processes = run_in_forks;  // only here, since some networks' drivers do not survive a fork
    return World({}, std::move(hooks), timeouts);
  }
  if (!why_no_mpi().empty()) exit_saying(why_no_mpi());
  watchdog_.emplace(timeouts);
  // Not every wait in MPI's start survives a signal, so the watchdog's thread takes them.
  const StopSignalsBlocked blocked;
  int provided = 0;
  const int required = mishandles_serialized_threads(mpi_version()) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
  MPI_Init_thread(nullptr, nullptr, required, &provided);
  yield_to_job_exit();
  if (provided < required) exit_saying("this MPI library was built without support for threads");
  return World(MPI_Comm_c2f(MPI_COMM_WORLD), std::move(hooks), timeouts);
}

void Process::finish() {
  if (!watchdog_) return;
  const StopSignalsBlocked blocked;
  if (heartbeat_) {
    // The launcher kills every rank once one exits with an error, so none may leave before the root has spoken.
    world_.barrier();
    watchdog_->kill_if_stopped();
    heartbeat_->finish();
  }
  MPI_Finalize();
  yield_to_job_exit();
}

}  // namespace shardrun
