#include "cli/process/job_exit.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <semaphore>
#include <span>
#include <thread>

#include "cli/process/console.hpp"
#include "cli/process/lingering_launcher.hpp"
#include "comm/mpi.hpp"
#include "core/error.hpp"

namespace shardrun {
namespace {

// Never unlocked: the first thread that ends the job gives the message.
std::mutex exiting;
std::binary_semaphore has_yielded(0);

constexpr int exit_code = static_cast<int>(Exit::failure);

void pronounce(const std::string& message) {
  exiting.lock();
  print_message(message);
  kill_launcher_if_it_lingers();
}

}  // namespace

std::string stopped_responding(const std::vector<std::string>& ranks, double timeout) {
  const auto named = std::span(ranks).first(std::min<std::size_t>(ranks.size(), 4));
  const std::string rest = named.size() < ranks.size() ? fmt::format(" and {} more", ranks.size() - named.size()) : "";
  return fmt::format("{}{} stopped responding (--timeout {})", fmt::join(named, ", "), rest, timeout);
}

void exit_saying(const std::string& message, const std::vector<pid_t>& stopped_processes) {
  pronounce(message);
  // mpirun 4.1 may crash or hang if ranks die inside MPI's start, so they get the chance to leave it.
  for (const pid_t process : stopped_processes) kill(process, SIGCONT);
  if (!stopped_processes.empty()) std::ignore = has_yielded.try_acquire_for(std::chrono::seconds(2));
  std::_Exit(exit_code);
}

void abort_saying(const std::string& message) {
  pronounce(message);
  alarm(5);  // in case the launcher does not answer
  MPI_Abort(MPI_COMM_WORLD, exit_code);
  std::_Exit(exit_code);
}

void yield_to_job_exit() {
  if (!exiting.try_lock()) {
    has_yielded.release();
    exiting.lock();
  }
  exiting.unlock();
}

void exit_in_silence() {
  exiting.lock();
  kill_launcher_if_it_lingers();
  std::this_thread::sleep_for(std::chrono::seconds(3));
  std::_Exit(exit_code);
}

}  // namespace shardrun
