// Threads that wait between loops. k-means runs hundreds of short ones, and starting threads would take longer.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <thread>

namespace shardrun {

class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Runs body(0) here, and body(1) to body(count - 1) on threads of their own. `body` must not throw.
  void run(std::size_t count, const std::function<void(std::size_t)>& body);

 private:
  struct Member {
    std::atomic<unsigned> calls = 0;
    std::jthread thread;
  };

  void serve(Member& member, std::size_t number);

  const std::function<void(std::size_t)>* body_ = nullptr;  // none tells the threads to end
  std::atomic<unsigned> running_ = 0;
  std::deque<Member> members_;
};

}  // namespace shardrun
