// What an operation runs in.
#pragma once

#include "ops/step.hpp"

namespace shardrun {

struct Context {
  const Step& step;
  World& world;
  Machine& machine;
  Results& results;

  Input open(const std::string& text) const {
    Input input(text, {step.nan, step.raw, chunk_cache_share(machine.memory()) / std::ssize(step.inputs)});
    results.note_input(input);
    return input;
  }

  Target declare(Target target) const { return results.declare({std::move(target)}).front(); }

  Team& start(double core_seconds = 0) const { return machine.start(results, core_seconds); }
};

}  // namespace shardrun
