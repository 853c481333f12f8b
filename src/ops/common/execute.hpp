// Runs one step from start to finish.
#pragma once

#include "ops/common/step.hpp"

namespace shardrun {

// Returns the report for standard output. `began` is when the program started, by now().
std::string execute(const Step& step, World& world, double began);

}  // namespace shardrun
