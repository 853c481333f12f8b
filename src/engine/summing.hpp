// Statistics of lines that arrive in tiles: each worker keeps its own state, and the states combine exactly.
#pragma once

#include "engine/executor.hpp"

namespace shardrun {

// The state of one worker. It lies in the worker's first scratch slot.
class RunningSummaries {
 public:
  RunningSummaries(Worker& worker, Index lines, Needs needs);

  void add(const View& tile, Lines shape, Index first_step, Index first_line = 0);
  const Summaries& state() const { return state_; }

 private:
  Backend& backend_;
  Summaries state_;
  Index steps_since_carries_ = 0;
};

// The state of all workers and ranks.
class SharedSummaries {
 public:
  SharedSummaries(Executor& executor, Index lines, Needs needs);

  RunningSummaries& of(Worker& worker);

  // The total, on the lead's device, where it replaces the workers' states. A collective call.
  Summaries combine();

 private:
  Executor& executor_;
  Index lines_;
  Needs needs_;
  std::vector<std::optional<RunningSummaries>> by_worker_;
};

// Makes each rank's state the total of all. Their carries must have moved. A collective call.
void combine_ranks(Executor& executor, const Summaries& state);

// The total of all ranks as bytes, line by line. The root keeps it and the others start again from nothing.
std::string save_total(Executor& executor, const Summaries& total);
// Gives the root what was saved, if anything.
void restore_total(Executor& executor, const Summaries& state, const std::string& saved);

}  // namespace shardrun
