#include "run/team.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace shardrun {
namespace {

std::jthread start_thread(const std::function<void()>& body) {
  try {
    return std::jthread(body);
  } catch (const std::system_error& cause) {
    throw failure("cannot start a thread ({}); a lower --threads needs fewer", cause.what());
  }
}

}  // namespace

struct Team::Loop {
  Index count;
  const Task& task;
  std::atomic<Index> next;
  std::atomic<Index> failed_task = no_index;
  std::exception_ptr error;
  Index turn = 0;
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

Team::Team(World& world, Collectives& collectives, Results& results, Seconds& seconds, const Budget& budget, int gpu)
    : world_(world), collectives_(collectives), seconds_(seconds), budget_(budget) {
  const Index pinned_bytes = 2 * budget.staging_bytes;
  workers_.reserve(budget.workers);
  while (std::ssize(workers_) < budget.workers) {
    auto backend = gpu < 0 ? make_cpu_backend() : make_gpu_backend(gpu);
    if (workers_.empty()) pinned_ = backend->allocate_staging(budget.workers * pinned_bytes);
    const std::span mine(pinned_.data() + std::ssize(workers_) * pinned_bytes, pinned_bytes);
    workers_.emplace_back(std::move(backend), results, workers_.size(), mine);
  }
}

void Team::work(Worker& worker, Loop& loop) {
  // Short loops run to their end, so that the error they report does not depend on timing.
  const double polls_from = now() + 1;
  auto number = static_cast<Index>(worker.number());
  try {
    worker.backend().attach_thread();
    for (; number < std::min(loop.count, loop.failed_task.load()); number = loop.next++) {
      if (&worker == &lead() && now() > polls_from) world_.poll();
      loop.task(worker, number);
    }
    worker.backend().wait();
  } catch (...) {
    loop.fail(number);
  }
}

void Team::for_each(Index count, const Task& task) {
  const Index active = std::min(count, budget_.workers);
  if (active > 1) lead().backend().wait();  // the others may need what it has queued
  Loop loop{count, task, active};
  loop_ = &loop;
  {
    std::vector<std::jthread> threads;
    try {
      for (Index i = 1; i < active; ++i) threads.push_back(start_thread([&, i] { work(workers_[i], loop); }));
    } catch (...) {
      loop.fail(0);
    }
    work(lead(), loop);
  }
  for (Worker& worker : workers_) {
    seconds_.read += std::exchange(worker.seconds_reading, 0) / static_cast<double>(std::max<Index>(active, 1));
    seconds_.write += std::exchange(worker.seconds_writing, 0) / static_cast<double>(std::max<Index>(active, 1));
  }
  if (loop.error) std::rethrow_exception(loop.error);
}

void Team::in_turn(Index task, const std::function<void()>& step) {
  std::unique_lock held(loop_->mutex);
  loop_->turn_changed.wait(held, [&] { return loop_->turn == task || loop_->failed_task < task; });
  if (loop_->turn != task) throw failure("an earlier tile failed");
  step();
  ++loop_->turn;
  held.unlock();
  loop_->turn_changed.notify_all();
}

void Team::combine(const std::int64_t* from, std::int64_t* to, Index count, Combine how) {
  const Timed timed(seconds_.combine);
  collectives_.combine(lead().backend(), from, to, count, how);
}

void Team::gather(const void* mine, void* all, Index bytes) {
  const Timed timed(seconds_.combine);
  collectives_.gather(lead().backend(), mine, all, bytes);
}

}  // namespace shardrun
