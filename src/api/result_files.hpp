// Moves whole results between memory and output files.
#pragma once

#include "engine/machine.hpp"
#include "shardrun/session.hpp"

namespace shardrun {

// To and from the JSON of Result::attributes.
std::string attributes_text(const Attributes& attributes);
Attributes parse_attributes(const std::string& text);

// Both are collective calls.
void save_result(Machine& machine, const Result& result, const std::string& path, bool may_replace);
Result load_result(Machine& machine, const std::string& path);

}  // namespace shardrun
