// A step's report as a few lines for people.
#pragma once

#include "core/json.hpp"
#include "ops/common/step.hpp"

namespace shardrun {

// "scan to out.h5"
std::string title_of(const Step& step);

std::string value_text(const Json& value);
// A line for the shape and for each single value of a result.
std::string list_values(const Json& result);

// The result, and what was read and written.
std::string summary_of(const Step& step, const Json& report);

}  // namespace shardrun
