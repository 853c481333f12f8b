// Turns [defaults] and the [[step]] tables into checked steps.
#pragma once

#include "job/file/document.hpp"
#include "ops/common/command.hpp"

namespace shardrun::job {

// Adds the steps and their problems to `job`. `overrides` come from the command line, and are already checked.
void read_steps(const std::vector<Table>& steps, const Table& defaults, const Given& overrides, Job& job);

}  // namespace shardrun::job
