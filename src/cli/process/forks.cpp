#include "cli/process/forks.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <deque>
#include <utility>

namespace shardrun {
namespace {

// Work in a child process. If that cannot start or fails, the work is done here, where it can throw.
class Forked {
 public:
  explicit Forked(std::function<std::string()> work) : work_(std::move(work)) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) return;
    if (child_ = fork(); child_ == 0) {
      close(ends[0]);
      run_child(ends[1]);
    }
    close(ends[1]);
    from_child_ = ends[0];
  }

  Forked(const Forked&) = delete;
  Forked& operator=(const Forked&) = delete;

  ~Forked() {
    if (from_child_ >= 0) close(from_child_);
    if (child_ > 0 && kill(child_, SIGKILL) == 0) waitpid(child_, nullptr, 0);
  }

  std::string result() {
    std::string bytes;
    std::array<char, 1 << 16> piece{};
    ssize_t count = 0;
    while (child_ > 0 && (count = read(from_child_, piece.data(), piece.size())) > 0) bytes.append(piece.data(), count);
    int status = -1;
    if (child_ > 0 && count == 0) waitpid(std::exchange(child_, 0), &status, 0);
    return status == 0 ? bytes : work_();
  }

 private:
  [[noreturn]] void run_child(int to_parent) const {
    try {
      const std::string bytes = work_();
      _exit(write(to_parent, bytes.data(), bytes.size()) == std::ssize(bytes) ? 0 : 1);
    } catch (...) {
      _exit(1);
    }
  }

  std::function<std::string()> work_;
  pid_t child_ = 0;
  int from_child_ = -1;
};

}  // namespace

std::vector<std::string> run_in_forks(Index count, const std::function<std::string(Index)>& work) {
  std::deque<Forked> children;
  for (Index number = 1; number < count; ++number) children.emplace_back([=, &work] { return work(number); });
  std::vector found{work(0)};
  for (Forked& child : children) found.push_back(child.result());
  return found;
}

}  // namespace shardrun
