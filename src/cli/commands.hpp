// The program's commands: the library's operations, and those that only the program has.
#pragma once

#include "ops/operations.hpp"

namespace shardrun::cli {

// What the command line asks for. It is read before MPI starts, since the timeout covers that too.
struct Launch {
  // Returns the text for standard output. `began` is when the program started, by now().
  std::function<std::string(World& world, double began)> perform;
  double timeout = default_timeout;
  bool needs_joined_ranks = true;
  bool stops_at_checkpoint = false;

  static Launch printing(const std::string& text) {
    return {.perform = [=](World&, double) { return text; }, .needs_joined_ranks = false};
  }
};

struct ProgramCommand : Command {
  Launch (*launch)(const Step& step, const Given& given);
};

const std::vector<ProgramCommand>& commands();

}  // namespace shardrun::cli
