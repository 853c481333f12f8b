#include "cli/process/process_status.hpp"

#include <fstream>
#include <sstream>

namespace shardrun {

ProcessStatus status_of(pid_t process) {
  // "PID (NAME) STATE PARENT GROUP SESSION TERMINAL ...", where the name may hold anything.
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), line, '\0');
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string::npos) return {};
  const std::size_t name_begin = line.find('(') + 1;
  ProcessStatus status{.name = line.substr(name_begin, name_end - name_begin)};
  std::string skipped;
  int terminal = 0;
  std::istringstream(line.substr(name_end + 1)) >> skipped >> status.parent >> skipped >> skipped >> terminal;
  status.has_terminal = terminal != 0;
  return status;
}

}  // namespace shardrun
