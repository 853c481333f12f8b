// What the kernel says about a process of this host.
#pragma once

#include <sys/types.h>

#include <string>

namespace shardrun {

struct ProcessStatus {
  std::string name;
  pid_t parent = 0;
  bool has_terminal = false;
};

// Empty if there is no such process.
ProcessStatus status_of(pid_t process);

}  // namespace shardrun
