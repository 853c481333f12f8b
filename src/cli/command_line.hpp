// Turns the program's arguments into a step.
#pragma once

#include <variant>

#include "ops/step.hpp"

namespace shardrun::cli {

// A step to run, or the text that --help or --version asked for.
std::variant<Step, std::string> parse_command_line(const std::vector<std::string>& arguments);

}  // namespace shardrun::cli
