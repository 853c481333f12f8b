// Work in child processes, for libraries that serve one thread at a time.
#pragma once

#include "comm/hooks.hpp"

namespace shardrun {

// Returns work(0) to work(count - 1). The first runs in this process, and each of the others in a child.
std::vector<std::string> run_in_forks(Index count, const std::function<std::string(Index)>& work);

}  // namespace shardrun
