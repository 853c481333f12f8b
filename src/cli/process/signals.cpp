#include "cli/process/signals.hpp"

#include <array>

#include "cli/process/launch.hpp"

namespace shardrun {
namespace {

struct StopSignal {
  int number;
  struct sigaction inherited;
};

// The mpirun of Ubuntu 24.04 swallows SIGUSR1, but passes SIGUSR2 on.
std::array<StopSignal, 4> stop_signals{{{SIGUSR1}, {SIGUSR2}, {SIGTERM}, {SIGINT}}};
std::atomic<int> caught = 0;

void request_stop(int number) {
  caught = number;
  stop_signalled = true;
}

}  // namespace

void catch_stop_signals() {
  for (auto& [number, inherited] : stop_signals) {
    struct sigaction action{};
    action.sa_handler = request_stop;
    action.sa_flags = SA_RESTART;
    if (number == SIGINT && !is_launched()) action.sa_flags |= SA_RESETHAND;
    sigaction(number, &action, &inherited);
  }
}

void release_stop_signals() {
  for (const auto& [number, inherited] : stop_signals) sigaction(number, &inherited, nullptr);
  if (stop_signalled.exchange(false)) std::raise(caught);
}

StopSignalsBlocked::StopSignalsBlocked() {
  sigset_t blocked{};
  sigemptyset(&blocked);
  for (const StopSignal& signal : stop_signals) sigaddset(&blocked, signal.number);
  pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

StopSignalsBlocked::~StopSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

}  // namespace shardrun
