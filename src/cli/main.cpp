#include <csignal>
#include <cstdlib>
#include <thread>

#include "cli/command_line.hpp"
#include "cli/commands.hpp"
#include "comm/binding.hpp"
#include "comm/launch.hpp"
#include "comm/signals.hpp"
#include "core/text.hpp"
#include "ops/common/execute.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace shardrun {
namespace {

// What the command line asks for. It is read before MPI starts, since the timeout covers that too.
struct Launch {
  std::function<std::string(World&)> perform;  // returns the text for standard output
  double timeout = default_timeout;
  bool needs_joined_ranks = false;
  bool stops_at_checkpoint = false;
};

Launch launch_of(const std::string& text, double /*began*/) {
  return {[=](World&) { return text; }};
}

Launch launch_of(const Step& step, double began) {
  return {.perform = [=](World& world) { return execute(step, world, began); },
          .timeout = step.timeout,
          .needs_joined_ranks = true,
          .stops_at_checkpoint = cli::command_named(step.command).saves_checkpoints()};
}

Launch launch_of(const job::Request& request, double began) {
  return {.perform = [=](World& world) { return job::carry_out(request, world, began); },
          .timeout = request.file.job.timeout,
          .needs_joined_ranks = true,
          .stops_at_checkpoint = request.action == job::Action::run};
}

Launch read_launch(const std::vector<std::string>& arguments, double began) {
  try {
    return std::visit([&](const auto& request) { return launch_of(request, began); },
                      cli::parse_command_line(arguments));
  } catch (...) {
    // Only MPI can tell which rank should report it.
    return {[error = std::current_exception()](World&) -> std::string { std::rethrow_exception(error); }};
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

Exit run(const Launch& launch, World& world) {
  if (const auto tasks = unjoined_tasks(world.size()); tasks && launch.needs_joined_ranks) return refuse(*tasks, world);
  try {
    const std::string text = launch.perform(world);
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
  const Launch launch = read_launch({argv + 1, argv + argc}, now());
  if (!launch.stops_at_checkpoint) release_stop_signals();
  undo_default_binding();
  // CUDA starts in two thirds of the time with two hardware queues, which is all that tiles need.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
  World world(launch.timeout);
  const Exit code = run(launch, world);
  world.finish();
#ifdef __SANITIZE_ADDRESS__
  if (!is_launched()) __lsan_do_leak_check();  // _Exit would skip it, and Open MPI has leaks of its own
#endif
  // The libraries' own teardown takes longer than many runs, and the system frees everything anyway.
  std::_Exit(static_cast<int>(code));
}
