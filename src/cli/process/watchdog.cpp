#include "cli/process/watchdog.hpp"

#include <cmath>
#include <csignal>

#include "cli/process/job_exit.hpp"
#include "cli/process/local_ranks.hpp"
#include "comm/world.hpp"

namespace shardrun {
namespace {

// The lowest rank that runs speaks for the host.
[[noreturn]] void report(const LocalRanks& ranks, double timeout) {
  if (ranks.running.empty() || *ranks.running.begin() != launcher_rank()) exit_in_silence();
  std::vector<std::string> names;
  names.reserve(ranks.stopped.size());
  for (const int rank : ranks.stopped) names.push_back(rank_on_host(rank, host_name()));
  exit_saying(stopped_responding(names, timeout), ranks.stopped_processes);
}

}  // namespace

Watchdog::Watchdog(Timeouts timeouts)
    : timeouts_(timeouts), thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::kill_if_stopped() {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  has_kill_timer_ = timer_create(CLOCK_MONOTONIC, &event, &kill_timer_) == 0;
  postpone_kill();
}

void Watchdog::postpone_kill() const {
  if (!has_kill_timer_) return;
  // A little late, so that a rank that is still there can name this one first.
  const itimerspec when{.it_value = {.tv_sec = static_cast<time_t>(std::min(timeouts_.timeout, 1e9)) + 2}};
  timer_settime(kill_timer_, 0, &when, nullptr);
}

void Watchdog::watch(const std::stop_token& stop) {
  const int rank = launcher_rank().value_or(0);
  // Higher ranks wait longer, so that only one speaks.
  const double longest_hunger = timeouts_.with_library() + 4 * std::log2(rank + 1);
  RunningClock clock;
  LocalRanks suspects;
  double fed_at = 0;
  double looked_at = 0;
  double suspected_at = 0;
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    postpone_kill();
    const double time = clock.read();
    if (is_fed_.exchange(false)) {
      fed_at = looked_at = time;
      suspects = {};
    }
    if (time - looked_at < timeouts_.between_beats()) continue;
    looked_at = time;

    if (LocalRanks found = find_local_ranks(); found.stopped != suspects.stopped) {
      suspects = std::move(found);
      suspected_at = time;
    }
    if (!suspects.stopped.empty()) {
      if (time - suspected_at > timeouts_.with_silent_rank() - timeouts_.between_beats())
        report(suspects, timeouts_.timeout);
    } else if (time - fed_at > longest_hunger) {
      exit_saying(fmt::format("{} has waited {:.0f} s for MPI to {}: another host is stopped or out of reach",
                              rank_on_host(rank, host_name()), time - fed_at, fed_at == 0 ? "start" : "answer"));
    }
  }
}

}  // namespace shardrun
