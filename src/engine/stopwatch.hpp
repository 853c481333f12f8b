// Where a run's wall time goes.
#pragma once

#include <chrono>

namespace shardrun {

inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Adds its lifetime to a count of seconds.
class Timed {
 public:
  explicit Timed(double& seconds) : seconds_(seconds) {}
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed() { seconds_ += now() - since_; }

 private:
  double& seconds_;
  double since_ = now();
};

// Makes a count of seconds grow by just its lifetime, whatever is added meanwhile.
class TimedWhole {
 public:
  explicit TimedWhole(double& seconds) : seconds_(seconds), offset_(seconds - now()) {}
  TimedWhole(const TimedWhole&) = delete;
  TimedWhole& operator=(const TimedWhole&) = delete;
  ~TimedWhole() { seconds_ = offset_ + now(); }

 private:
  double& seconds_;
  double offset_;
};

// Threads read, compute and write at once, so a pass's wall time is split by how they spent theirs.
// What no phase claims is computing.
struct Seconds {
  double start = 0;
  double read = 0;
  double combine = 0;
  double write = 0;

  // The same time again, by the stages of k-means that follow the first read.
  double prepare = 0;
  double seed = 0;
  double iterate = 0;
  double train = 0;
  double label = 0;
};

}  // namespace shardrun
