// What a command takes, and the check that makes a Step of what a user gave it.
#pragma once

#include "ops/common/option.hpp"

namespace shardrun {

inline constexpr std::size_t one_or_more = SIZE_MAX;

// The arguments that are given by position.
struct Operands {
  std::string form = "INPUT...";  // as help shows them
  std::size_t count = one_or_more;
  ValueKind kind = ValueKind::input;
  std::string key = "input";  // in a job file
};

// The values of options as they would be typed, by long name. A flag's value is ignored.
using Given = std::map<std::string, std::string>;

// Messages name an option as its origin spells it. A caller of the library needs no output file.
enum class Origin : std::uint8_t { command_line, job_file, library };

struct Mistake {
  std::string key;  // of the option, or "input" for the operands
  std::string message;
};

struct StepCheck {
  Step step;
  const Given& given;
  Origin origin;
  std::vector<Mistake> mistakes;

  const char* dashes() const { return origin == Origin::job_file ? "" : "--"; }
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;  // what follows "shardrun NAME"
  Operands operands;
  Options options;
  // Runs once each option has been checked alone, and notes those that contradict each other.
  void (*check)(StepCheck& check) = [](StepCheck&) {};

  const Option* find(std::string_view option) const;
  // The end of a message about an unknown option: the nearest name, or else where the options are listed.
  std::string suggest_option(const std::string& typed) const;
};

// Applies the defaults and collects every mistake. `operation` is the command itself, if it is one.
StepCheck check_step(const Command& command, const Operation* operation, const std::vector<std::string>& operands,
                     const Given& given, Origin origin);

}  // namespace shardrun
