#include "cli/process/local_ranks.hpp"

#include <filesystem>
#include <fstream>

namespace shardrun {
namespace {

namespace fs = std::filesystem;

struct Membership {
  std::string job;
  std::string launcher;  // two mpiruns may give their jobs one name
  std::optional<int> rank;
};

Membership membership_of(const fs::path& process) {
  Membership membership;
  std::ifstream environment(process / "environ");
  for (std::string name, value; std::getline(environment, name, '=') && std::getline(environment, value, '\0');) {
    if (name == "PMIX_NAMESPACE") membership.job = value;
    if (name == "PMIX_SERVER_TMPDIR") membership.launcher = value;
    if (name == "PMIX_RANK") membership.rank = static_cast<int>(std::strtol(value.c_str(), nullptr, 10));
  }
  return membership;
}

bool is_stopped(const fs::path& process) {
  std::ifstream status(process / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:")) return line.starts_with("State:\tT");
  }
  return false;
}

}  // namespace

std::optional<int> launcher_rank() { return membership_of("/proc/self").rank; }

LocalRanks find_local_ranks() {
  const Membership mine = membership_of("/proc/self");
  LocalRanks ranks;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error); !error && entry != end(entry); entry.increment(error)) {
    const Membership other = membership_of(entry->path());
    if (!other.rank || other.job != mine.job || other.launcher != mine.launcher) continue;
    if (is_stopped(entry->path())) {
      ranks.stopped.insert(*other.rank);
      ranks.stopped_processes.push_back(std::stoi(entry->path().filename()));
    } else {
      ranks.running.insert(*other.rank);
    }
  }
  // A wrapper script goes on running above its stopped rank.
  for (const int rank : ranks.stopped) ranks.running.erase(rank);
  return ranks;
}

}  // namespace shardrun
