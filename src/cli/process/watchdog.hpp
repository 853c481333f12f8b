// Ends the job when there is no heartbeat to do so: while MPI starts or ends, or is stuck. It never calls MPI.
#pragma once

#include <atomic>
#include <thread>

#include "comm/timeouts.hpp"

namespace shardrun {

class Watchdog {
 public:
  explicit Watchdog(Timeouts timeouts);

  // Says that the heartbeat is at work.
  void feed() { is_fed_ = true; }
  // For a rank that turns out to be alone.
  void rest() { thread_.request_stop(); }
  // The last rank to exit has no one to watch it. From now on the kernel kills this one if it stays stopped.
  void kill_if_stopped();

 private:
  void watch(const std::stop_token& stop);
  void postpone_kill() const;

  Timeouts timeouts_;
  std::atomic<bool> is_fed_ = false;
  std::atomic<bool> has_kill_timer_ = false;
  timer_t kill_timer_{};
  std::jthread thread_;
};

}  // namespace shardrun
