// The list of operations, and the way from a caller's arguments to a checked step.
#pragma once

#include "ops/common/operation.hpp"

namespace shardrun {

const std::vector<Operation>& operations();
// Null if there is none.
const Operation* find_operation(std::string_view name);
// Throws, with the nearest name, if there is none.
const Operation& operation_named(std::string_view name);

// For callers of the library. Throws the first mistake, in the words of the command line. Options go by their long
// names, and a flag's value is "true", "false" or "" for true. The step may have no output.
Step make_step(const Operation& operation, const std::vector<std::string>& inputs, Given options);

}  // namespace shardrun
