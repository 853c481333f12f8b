// How long to wait for other ranks, and the clock that measures it.
#pragma once

#include <algorithm>
#include <chrono>

namespace shardrun {

// Seconds in which this process ran, if it is read often. A suspended job wakes to find that almost none have passed.
class RunningClock {
 public:
  double read() {
    constexpr double longest_step = 0.1;
    const auto time = std::chrono::steady_clock::now();
    seconds_ += std::min(std::chrono::duration<double>(time - last_read_).count(), longest_step);
    last_read_ = time;
    return seconds_;
  }

 private:
  std::chrono::steady_clock::time_point last_read_ = std::chrono::steady_clock::now();
  double seconds_ = 0;
};

// All in seconds.
struct Timeouts {
  double timeout = 300;

  double between_beats() const { return std::min(timeout / 10, 1.0); }
  // Leaves time to end the job within the timeout.
  double with_silent_rank() const { return std::max(0.7 * timeout, timeout - 3); }
  // Inside MPI's start and end, and inside NCCL, slow cannot be told from stuck.
  double with_library() const { return std::max(timeout, 30.0); }
};

}  // namespace shardrun
