#include "engine/executor.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "kernels/gpu_pool.hpp"

namespace shardrun {

struct Executor::Loop {
  Range tasks;
  const LoopBody& task;
  const std::function<bool()>& pauses;
  bool polls;  // for the failure of another rank
  std::atomic<Index> next;
  Index turn = tasks.begin;
  std::atomic<Index> failed_task = no_index;
  std::exception_ptr error;
  std::mutex mutex;
  std::condition_variable turn_changed;

  void fail(Index number) {
    const std::scoped_lock held(mutex);
    if (number >= failed_task) return;
    failed_task = number;
    error = std::current_exception();
    turn_changed.notify_all();
  }
};

Executor::Executor(Surroundings around, Seconds& seconds, const Budget& budget, DeviceUse device)
    : around_(std::move(around)), seconds_(&seconds), budget_(budget), pinned_(std::move(device.pinned)) {
  const Index pinned_bytes = 2 * budget.staging_bytes;
  workers_.reserve(budget.workers);
  while (std::ssize(workers_) < budget.workers) {
    auto backend = device.gpu < 0
                       ? make_cpu_backend()
                       : (device.is_pooled ? make_pooled_gpu_backend(device.gpu) : make_gpu_backend(device.gpu));
    if (pinned_.bytes() < budget.workers * pinned_bytes) {
      pinned_ = {};
      pinned_ = backend->allocate_staging(budget.workers * pinned_bytes);
    }
    const std::span mine(pinned_.data() + std::ssize(workers_) * pinned_bytes, pinned_bytes);
    workers_.emplace_back(std::move(backend), around_.resident, workers_.size(), mine);
  }
}

bool Executor::try_reuse(const Collectives& collectives, Seconds& seconds, const Budget& budget) {
  if (&collectives != &around_.collectives || budget.workers != budget_.workers ||
      budget.staging_bytes != budget_.staging_bytes)
    return false;
  seconds_ = &seconds;
  budget_ = budget;
  sharded_input_ = nullptr;
  lead().backend().attach_thread();
  return true;
}

Index Executor::take_bytes_read() {
  Index bytes = 0;
  for (Worker& worker : workers_) bytes += std::exchange(worker.bytes_read, 0);
  return bytes;
}

void Executor::release(Index most_kept) {
  for (Worker& worker : workers_) worker.release(most_kept);
}

void Executor::work(Worker& worker, Loop& loop) {
  // Short loops run to their end, so that the error they report does not depend on timing.
  const double polls_from = now() + 1;
  Index number = loop.tasks.begin + static_cast<Index>(worker.number());
  try {
    worker.backend().attach_thread();
    for (; number < std::min(loop.tasks.end, loop.failed_task.load()); number = loop.next++) {
      if (&worker == &lead()) {
        if (loop.polls && now() > polls_from) world().poll();
        progress().show();
      }
      loop.task(worker, number);
      if (loop.pauses()) break;
    }
    worker.backend().wait();
  } catch (...) {
    loop.fail(number);
  }
}

Index Executor::for_each_until(Range tasks, const LoopBody& task, const std::function<bool()>& pauses) {
  return run(tasks, task, pauses, true);
}

void Executor::for_all(Index count, const LoopBody& task) {
  run({0, count}, task, [] { return false; }, false);
}

Index Executor::run(Range tasks, const LoopBody& task, const std::function<bool()>& pauses, bool polls) {
  const Index active = std::min(tasks.size(), budget_.workers);
  if (active > 1) lead().backend().wait();  // the others may need what it has queued
  Loop loop{tasks, task, pauses, polls, tasks.begin + active};
  loop_ = &loop;
  threads_.run(std::max<Index>(active, 1), [&](std::size_t i) { work(workers_[i], loop); });
  for (Worker& worker : workers_) {
    seconds().read += std::exchange(worker.seconds_reading, 0) / static_cast<double>(std::max<Index>(active, 1));
    seconds().write += std::exchange(worker.seconds_writing, 0) / static_cast<double>(std::max<Index>(active, 1));
  }
  if (loop.error) std::rethrow_exception(loop.error);
  return std::min(tasks.end, loop.next.load());
}

void Executor::for_each(Index count, const LoopBody& task) {
  world().throw_if_stopped();
  if (for_each_until({0, count}, task, [&] { return world().stop_requested(); }) < count) throw world().stopped();
}

void Executor::for_each_share(Range items, Index work_per_item, const std::function<void(Worker&, Range)>& task) {
  constexpr Index least_work = 1 << 16;  // about what it costs to wake a thread
  const Index step = std::max(ceil_div(least_work, work_per_item), ceil_div(items.size(), 4 * budget_.workers));
  if (on_gpu() || items.size() <= step) return task(lead(), items);
  for_all(items.pieces(step), [&](Worker& worker, Index i) { task(worker, items.piece(i, step)); });
}

void Executor::in_turn(Index task, const std::function<void()>& step) {
  std::unique_lock held(loop_->mutex);
  loop_->turn_changed.wait(held, [&] { return loop_->turn == task || loop_->failed_task < task; });
  if (loop_->turn != task) throw failure("an earlier tile failed");
  step();
  ++loop_->turn;
  held.unlock();
  loop_->turn_changed.notify_all();
}

void Executor::combine(const std::int64_t* from, std::int64_t* to, Index count, Combine how) {
  const Timed timed(seconds().combine);
  around_.collectives.combine(lead().backend(), from, to, count, how);
}

void Executor::gather_parts(void* array, std::vector<Index> starts, Index item_bytes) {
  if (world().size() == 1 || starts.back() == 0) return;
  const Timed timed(seconds().combine);
  for (Index& start : starts) start *= item_bytes;
  around_.collectives.gather_parts(lead().backend(), static_cast<std::byte*>(array), starts);
}

void Executor::gather(const void* mine, void* all, Index bytes) {
  const Timed timed(seconds().combine);
  around_.collectives.gather(lead().backend(), mine, all, bytes);
}

}  // namespace shardrun
