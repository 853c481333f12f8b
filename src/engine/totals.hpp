// Words on the device that workers add to or lower, and whose total over all workers and ranks is what counts.
#pragma once

#include "engine/executor.hpp"

namespace shardrun {

class Totals {
 public:
  // The first `sums` words combine by addition, and the `minima` after them by their minimum. On a GPU the workers
  // always share one copy. On the CPU they do unless `are_private`.
  Totals(Executor& executor, Index sums, Index minima, bool are_private);

  Index bytes() const { return 8 * (sums_ + minima_); }
  // The worker's copy. Threads may call at once.
  std::int64_t* of(Worker& worker);

  // The total, on the lead's device, where it replaces the workers' copies. A collective call.
  std::int64_t* combine();
  // The total as bytes, on the root. The root keeps it and the others start again from nothing. A collective call.
  std::string save();
  // Gives the root what was saved, if anything.
  void restore(std::string_view saved);

 private:
  void clear(Backend& backend, std::int64_t* words, Range some) const;

  Executor& executor_;
  Index sums_;
  Index minima_;
  std::vector<Buffer> copies_;
};

}  // namespace shardrun
