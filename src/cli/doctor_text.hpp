// The report of doctor, for people.
#pragma once

#include "core/json.hpp"

namespace shardrun {

std::string doctor_text(const Json& report);

}  // namespace shardrun
