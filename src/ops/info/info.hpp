// Lists what files hold, with the INPUT to type for each data set.
#pragma once

#include "ops/common/step.hpp"

namespace shardrun {

// The report for standard output.
std::string describe_files(const Step& step);

}  // namespace shardrun
