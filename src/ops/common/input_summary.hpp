// Says what a step reads: the shape and type of each INPUT, what counts as missing, and what is left out.
#pragma once

#include "core/json.hpp"
#include "ops/common/context.hpp"

namespace shardrun {

// Adds `read` to the report, and tells of values that read as the fill value. Only the root does anything.
void summarize_inputs(const Context& context, Json& report);

// The same as lines for people. The first line of each INPUT starts with `label`, and the others are indented as far.
std::string read_text(const Json& read, std::string_view label);

}  // namespace shardrun
