// SIGUSR1, SIGUSR2, SIGTERM and SIGINT, which ask a run to stop at a checkpoint.
#pragma once

#include <atomic>
#include <csignal>

namespace shardrun {

// The heartbeat passes it on, so a signal to any rank sets it on all.
inline std::atomic<bool> stop_signalled = false;

// From now on they set stop_signalled, and interrupted system calls restart. A second SIGINT ends a bare run.
void catch_stop_signals();
// Undoes that, and delivers a signal that was caught meanwhile.
void release_stop_signals();

// Keeps them from this thread for a while, and for good from the threads that it starts meanwhile.
class StopSignalsBlocked {
 public:
  StopSignalsBlocked();
  StopSignalsBlocked(const StopSignalsBlocked&) = delete;
  StopSignalsBlocked& operator=(const StopSignalsBlocked&) = delete;
  ~StopSignalsBlocked();

 private:
  sigset_t before_{};
};

}  // namespace shardrun
