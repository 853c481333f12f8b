#include "cli/process/lingering_launcher.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

#include "cli/process/process_status.hpp"

namespace shardrun {
namespace {

// Zero if there is none. Open MPI 5's daemon, prted, is left alone, as it may serve other jobs too.
pid_t find_launcher() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return 0;
  for (pid_t process = getppid(); process > 1;) {
    const ProcessStatus status = status_of(process);
    const std::string name = status.name.substr(0, status.name.find('.'));  // Debian has mpirun.openmpi
    if (name == "prted") return 0;
    if (name == "mpirun" || name == "mpiexec" || name == "orterun" || name == "orted" || name == "prterun")
      return process;
    process = status.parent;
  }
  return 0;
}

}  // namespace

void kill_launcher_if_it_lingers() {
  const pid_t launcher = find_launcher();
  if (launcher == 0) return;
  // An mpirun that can reach its daemons needs about two seconds. SIGTERM would crash one that cannot.
  std::array<std::string, 4> words{"sh", "-c",
                                   R"(for _ in 1 2 3 4 5 6; do sleep 1 && kill -0 "$0" || exit; done; kill -KILL "$0")",
                                   std::to_string(launcher)};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};

  // The launcher kills the rank's process group, and waits for all who hold its output open.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  const std::array<char*, 1> no_environment{};
  posix_spawn(nullptr, "/bin/sh", &actions, &attributes, arguments.data(), no_environment.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
}

}  // namespace shardrun
