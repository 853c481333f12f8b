// A rank's workers on one device, and the one loop that hands them tiles.
//
// Each worker reads, uploads, computes and writes a tile of its own, so those stages overlap across workers.
#pragma once

#include <functional>

#include "comm/collectives.hpp"
#include "engine/plan.hpp"
#include "engine/progress.hpp"
#include "engine/thread_pool.hpp"
#include "engine/worker.hpp"

namespace shardrun {

// What an executor borrows from the Machine.
struct Surroundings {
  World& world;
  Collectives& collectives;
  Progress& progress;
  const Resident& resident;
  // Whether work that has this many seconds left on the CPU should move to a GPU.
  std::function<bool(double)> gpu_would_win = [](double) { return false; };
};

// Which device an executor uses, and how it gets its memory there.
struct DeviceUse {
  int gpu = -1;            // negative for the CPU
  bool is_pooled = false;  // see kernels/gpu_pool.hpp
  Buffer pinned;           // that an earlier executor has left, if any
};

// Thrown by work that has noted its progress in the journal, and wants to go on with an executor on the GPU.
struct MoveToGpu {};

class Executor {
 public:
  using LoopBody = std::function<void(Worker&, Index)>;

  Executor(Surroundings around, Seconds& seconds, const Budget& budget, DeviceUse device = {});

  // Takes on the work of another step, if it has the workers and the collectives that that needs.
  bool try_reuse(const Collectives& collectives, Seconds& seconds, const Budget& budget);
  // Ends the executor.
  Buffer take_pinned() && { return std::move(pinned_); }

  World& world() const { return around_.world; }
  Progress& progress() const { return around_.progress; }
  bool on_gpu() const { return workers_.front().backend().is_gpu(); }
  std::string_view comm_name() const { return around_.collectives.name(); }
  bool gpu_would_win(double cpu_seconds) const { return around_.gpu_would_win(cpu_seconds); }
  const Budget& budget() const { return budget_; }

  // Steps that share a read take turns with one executor.
  void charge_to(Seconds& seconds) { seconds_ = &seconds; }
  Seconds& seconds() const { return *seconds_; }
  // Where each rank holds only some rows of an input, every pass gives it those. With null, rows are shared out evenly.
  void follow_shards_of(const Input* input) { sharded_input_ = input; }
  const Input* sharded_input() const { return sharded_input_; }
  // This rank's share of the input's rows.
  Range my_rows(Index rows) const {
    return rows_of_shard(rows, sharded_input_ == nullptr ? std::vector<Index>{} : sharded_input_->shard_bounds(),
                         world().rank(), world().size());
  }

  // The bytes of input that were read since the last call.
  Index take_bytes_read();
  // Frees the workers' buffers that have more bytes than this, before a phase that needs others.
  void release(Index most_kept = -1);

  std::span<Worker> workers() { return workers_; }
  // The calling thread's worker.
  Worker& lead() { return workers_.front(); }

  // Runs tasks 0 to count - 1, started in that order, and waits for the device. The lead takes task 0.
  // If tasks throw, the earliest one's exception is thrown here. So is a request to stop.
  void for_each(Index count, const LoopBody& task);
  // The same for a short loop, which neither a request to stop nor another rank interrupts.
  void for_all(Index count, const LoopBody& task);
  // Like for_each(), but once `pauses` is true no more tasks start, and a request to stop is left to the caller.
  // Returns the first task that has not run. At least one runs, if there are any.
  Index for_each_until(Range tasks, const LoopBody& task, const std::function<bool()>& pauses);

  // Shares out items that cost about `work_per_item` multiplications each, if that pays. No request to stop interrupts
  // it. A GPU's lead takes them all, and is not waited for.
  void for_each_share(Range items, Index work_per_item, const std::function<void(Worker&, Range)>& task);

  // Runs `step` once every earlier task has run its own. Either all the tasks of a loop call this, or none.
  void in_turn(Index task, const std::function<void()>& step);

  // Collectives, on the lead's queue.
  void combine(const std::int64_t* from, std::int64_t* to, Index count, Combine how);
  void gather(const void* mine, void* all, Index bytes);
  // Completes an array of which rank r has the items from starts[r] to starts[r + 1].
  void gather_parts(void* array, std::vector<Index> starts, Index item_bytes);

 private:
  struct Loop;
  Index run(Range tasks, const LoopBody& task, const std::function<bool()>& pauses, bool polls);
  void work(Worker& worker, Loop& loop);

  Surroundings around_;
  Seconds* seconds_;
  Budget budget_;
  const Input* sharded_input_ = nullptr;
  Buffer pinned_;  // one block for all, since each call that pins memory takes a millisecond or two
  std::vector<Worker> workers_;
  ThreadPool threads_;
  Loop* loop_ = nullptr;
};

}  // namespace shardrun
