// Turns the program's arguments into what it is to do.
#pragma once

#include "cli/commands.hpp"

namespace shardrun::cli {

Launch parse_command_line(const std::vector<std::string>& arguments);

}  // namespace shardrun::cli
