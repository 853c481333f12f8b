// A rank's workers on one device, and the one loop that hands them tiles.
//
// Each worker reads, uploads, computes and writes a tile of its own, so those stages overlap across workers.
#pragma once

#include <functional>

#include "comm/collectives.hpp"
#include "run/plan.hpp"
#include "run/worker.hpp"

namespace shardrun {

class Team {
 public:
  using Task = std::function<void(Worker&, Index)>;

  // `gpu` is negative for the CPU.
  Team(World& world, Collectives& collectives, Results& results, Seconds& seconds, const Budget& budget, int gpu);

  World& world() const { return world_; }
  Seconds& seconds() const { return seconds_; }
  bool on_gpu() const { return workers_.front().backend().is_gpu(); }
  const Budget& budget() const { return budget_; }
  Plan plan(const Shape& shape, Axis axis, const Demands& demands) const {
    return {shape, axis, demands, budget_, world_.rank(), world_.size()};
  }

  std::span<Worker> workers() { return workers_; }
  // The calling thread's worker.
  Worker& lead() { return workers_.front(); }

  // Runs tasks 0 to count - 1, started in that order, and waits for the device. The lead takes task 0.
  // If tasks throw, the earliest one's exception is thrown here.
  void for_each(Index count, const Task& task);

  // Runs `step` once every earlier task has run its own. Either all the tasks of a loop call this, or none.
  void in_turn(Index task, const std::function<void()>& step);

  // Collectives, on the lead's queue.
  void combine(const std::int64_t* from, std::int64_t* to, Index count, Combine how);
  void gather(const void* mine, void* all, Index bytes);

 private:
  struct Loop;
  void work(Worker& worker, Loop& loop);

  World& world_;
  Collectives& collectives_;
  Seconds& seconds_;
  Budget budget_;
  Buffer pinned_;  // one block for all, since each call that pins memory takes a millisecond or two
  std::vector<Worker> workers_;
  Loop* loop_ = nullptr;
};

}  // namespace shardrun
