// Describes a launch, tries its network, and says where it could be better.
#pragma once

#include "ops/common/step.hpp"

namespace shardrun {

// The report for standard output. A collective call.
std::string diagnose(const Step& step, World& world);

}  // namespace shardrun
