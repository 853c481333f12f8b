#include "engine/thread_pool.hpp"

#include "core/error.hpp"

namespace shardrun {

ThreadPool::~ThreadPool() {
  body_ = nullptr;
  for (Member& member : members_) {
    ++member.calls;
    member.calls.notify_one();
  }
}

void ThreadPool::serve(Member& member, std::size_t number) {
  for (unsigned served = 0;; ++served) {
    member.calls.wait(served);
    if (body_ == nullptr) return;
    (*body_)(number);
    if (--running_ == 0) running_.notify_one();
  }
}

void ThreadPool::run(std::size_t count, const std::function<void(std::size_t)>& body) {
  while (members_.size() + 1 < count) {
    Member& member = members_.emplace_back();
    try {
      member.thread = std::jthread([this, &member, number = members_.size()] { serve(member, number); });
    } catch (const std::system_error& cause) {
      members_.pop_back();
      throw failure("cannot start a thread ({}); a lower --threads needs fewer", cause.what());
    }
  }
  body_ = &body;
  running_ = count - 1;
  for (std::size_t i = 0; i + 1 < count; ++i) {
    ++members_[i].calls;
    members_[i].calls.notify_one();
  }
  body(0);
  for (unsigned left = running_; left != 0; left = running_) running_.wait(left);
}

}  // namespace shardrun
