// Turns the program's arguments into a step or a job.
#pragma once

#include <variant>

#include "cli/request.hpp"

namespace shardrun::cli {

// A step to run, a job, or the text that --help or --version asked for.
using Request = std::variant<Step, job::Request, std::string>;

Request parse_command_line(const std::vector<std::string>& arguments);

}  // namespace shardrun::cli
