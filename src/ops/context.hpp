// What an operation runs in.
#pragma once

#include "io/catalog.hpp"
#include "ops/step.hpp"

namespace shardrun {

// Opening and starting are collective calls.
class Context {
 public:
  Context(const Step& step, World& world, Machine& machine, Results& results);

  const Step& step;
  World& world;
  Results& results;

  // The step's INPUTs side by side, with its selection.
  Input open_table();
  // One of them alone.
  Input open_operand(std::size_t number);
  // An INPUT with a row for each of the table's, from which the same rows are selected. `option` names it.
  Input open_beside(const Input& table, const std::string& text, const char* option, NanPolicy nan);
  // An INPUT that no selection applies to.
  Input open_whole(const std::string& text);

  Target declare(Target target) const { return results.declare({std::move(target)}).front(); }

  Team& start(Workload workload = {}) {
    workload.least_tile_bytes = least_tile_bytes_;
    return machine_.start(results, workload);
  }

 private:
  std::unique_ptr<Stack> open_stack(const std::string& text, NanPolicy nan);
  Input make_input(std::vector<std::unique_ptr<Stack>> stacks, const Selection& selection, NanPolicy nan);
  Input make_input(std::unique_ptr<Stack> stack, const Selection& selection, NanPolicy nan);

  Machine& machine_;
  ChunkCache cache_;  // shared by all the INPUTs
  Index least_tile_bytes_ = 0;
};

}  // namespace shardrun
