#include "engine/host.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <optional>

namespace shardrun {
namespace {

// From a line such as "VmHWM: 12 kB".
std::optional<Index> bytes_in(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return 1024 * std::stoll(line.substr(key.size()));
  }
  return {};
}

Index available_memory() { return bytes_in("/proc/meminfo", "MemAvailable:").value_or(no_index); }

// Slurm sets the limit on a group above the process's own, so every ancestor counts.
Index control_group_limit() {
  std::ifstream groups("/proc/self/cgroup");
  Index least = no_index;
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    for (std::filesystem::path group = line.substr(line.find(":/") + 1);; group = group.parent_path()) {
      std::ifstream file(unified ? fmt::format("/sys/fs/cgroup{}/memory.max", group.string())
                                 : fmt::format("/sys/fs/cgroup/memory{}/memory.limit_in_bytes", group.string()));
      if (Index limit = 0; file >> limit) least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

}  // namespace

Index usable_memory(int ranks) {
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  const Index shared = std::min(available_memory(), control_group_limit()) / ranks;
  return static_cast<Index>(std::min<rlim_t>(shared, address_space.rlim_cur / 2));
}

Index usable_cores(World& world) {
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof(mine), &mine);
  const auto masks = world.gather(mine);
  const auto rivals = std::ranges::count_if(world.neighbours(), [&](int rank) {
    cpu_set_t both{};
    CPU_AND(&both, &mine, &masks[rank]);
    return CPU_COUNT(&both) > 0;
  });
  return std::max<Index>(1, CPU_COUNT(&mine) / std::max<Index>(rivals, 1));
}

// getrusage() would count the memory of the process that started this one.
Index peak_resident_bytes() { return bytes_in("/proc/self/status", "VmHWM:").value_or(0); }

}  // namespace shardrun
