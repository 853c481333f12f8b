// What the library leaves to whoever owns the process: printing, requests to stop, forks and the end of a job.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun {

struct ProgressLine {
  std::string title;
  std::string figures;             // such as the rate and the time left
  std::optional<double> fraction;  // that is done, if it is known
};

// Keeps the ranks in touch between collectives. Without one, a rank learns of a failure at its next collective.
class Monitor {
 public:
  virtual ~Monitor() = default;

  // Failures are numbered from 1, so that late news of one that was dealt with is known to be stale.
  virtual void announce_failure(int number) = 0;
  virtual int latest_failure() const = 0;
  // Ends the job, and never returns.
  virtual void abandon(const std::string& cause) = 0;
};

// The defaults leave the process alone.
struct Hooks {
  // These three are called on rank 0 only, by the thread that runs the operation.
  std::function<void(std::string_view)> log = [](std::string_view) {};
  std::function<void(const ProgressLine&)> show_progress;  // a few times a second
  std::function<void()> end_progress = [] {};

  // Any thread may ask, once a tile. If it is true on one rank, all stop.
  std::function<bool()> should_stop = [] { return false; };
  std::string stop_message = "stopped on request";

  // Returns work(0) to work(count - 1), each run in a process of its own. Empty where nothing may fork.
  std::function<std::vector<std::string>(Index count, const std::function<std::string(Index)>& work)> in_processes;

  // The process ends after this work, so what is slow to release may be left to the system.
  bool exits_afterwards = false;
};

}  // namespace shardrun
