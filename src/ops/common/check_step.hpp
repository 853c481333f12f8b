// Makes a step of what a command line or a job file gives.
#pragma once

#include "cli/commands.hpp"

namespace shardrun::cli {

// Values as they would be typed, by long name.
using Given = std::map<std::string, std::string>;

// Whether messages name an option as the command line does, or as a job file does.
enum class Spelling : std::uint8_t { flag, key };

struct Mistake {
  std::string key;  // of the option, or "input" for the operands
  std::string message;
};

struct CheckedStep {
  Step step;
  std::vector<Mistake> mistakes;
};

// Checks the operands and options, and applies the defaults.
CheckedStep check_step(const Command& command, const std::vector<std::string>& operands, const Given& given,
                       Spelling spelling);

}  // namespace shardrun::cli
