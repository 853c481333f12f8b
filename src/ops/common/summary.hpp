// A step's report as a few lines for people.
#pragma once

#include "ops/operations.hpp"

namespace shardrun {

// "scan to out.h5"
std::string title_of(const Step& step);

// The result, with long lists cut short where the output holds them, and what was read and written.
std::string summary_of(const Step& step, const Json& report);

}  // namespace shardrun
