#include <csignal>
#include <cstdlib>
#include <thread>

#include "cli/command_line.hpp"
#include "cli/process/binding.hpp"
#include "cli/process/launch.hpp"
#include "cli/process/process.hpp"
#include "cli/process/signals.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace shardrun {
namespace {

using cli::Launch;

Launch read_launch(const std::vector<std::string>& arguments) {
  try {
    return cli::parse_command_line(arguments);
  } catch (...) {
    // Only MPI can tell which rank should report it.
    return {
        .perform = [error = std::current_exception()](World&, double) -> std::string { std::rethrow_exception(error); },
        .needs_joined_ranks = false};
  }
}

Exit refuse(const UnjoinedTasks& tasks, const World& world) {
  if (tasks.is_first) {
    world.say(tasks.refusal().what());
  } else {
    std::this_thread::sleep_for(std::chrono::seconds(1));  // or srun may kill the first before it has spoken
  }
  return tasks.refusal().code();
}

Exit run(const Launch& launch, World& world, double began) {
  if (const auto tasks = unjoined_tasks(world.size()); tasks && launch.needs_joined_ranks) return refuse(*tasks, world);
  try {
    const std::string text = launch.perform(world, began);
    if (world.is_root()) print_out(text);
    world.agree();
    return Exit::done;
  } catch (...) {
    const Error error = world.fail(current_error());
    world.say(error.what());
    return error.code();
  }
}

}  // namespace
}  // namespace shardrun

int main(int argc, char** argv) {
  using namespace shardrun;
  catch_stop_signals();
  std::signal(SIGXFSZ, SIG_IGN);  // a file-size limit is then an error with a message
  const double began = now();
  const Launch launch = read_launch({argv + 1, argv + argc});
  if (!launch.stops_at_checkpoint) release_stop_signals();
  undo_default_binding();
  prepare_environment();
  Process process(launch.timeout);
  const Exit code = run(launch, process.world(), began);
  process.finish();
#ifdef __SANITIZE_ADDRESS__
  if (!is_launched()) __lsan_do_leak_check();  // _Exit would skip it, and Open MPI has leaks of its own
#endif
  // The libraries' own teardown takes longer than many runs, and the system frees everything anyway.
  std::_Exit(static_cast<int>(code));
}
