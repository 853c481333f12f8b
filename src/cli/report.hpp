// The `report` command.
#pragma once

#include "ops/common/step.hpp"

namespace shardrun {

// The root works alone. Returns the text for standard output.
std::string write_report(const Step& step, const World& world);

}  // namespace shardrun
