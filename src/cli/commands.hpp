// The one definition of every command and option.
#pragma once

#include "ops/step.hpp"

namespace shardrun::cli {

struct Option {
  std::string name;        // with ",k" after it if it has a short form
  std::string value_name;  // empty for a switch
  std::string fallback;    // the default, as it would be typed
  std::string help;
  void (*apply)(Step& step, const std::string& value);
  bool required = false;

  std::string long_name() const { return name.substr(0, name.find(',')); }
};

inline constexpr std::size_t one_or_more = 0;

struct Command {
  std::string name;
  std::string operands;
  std::size_t operand_count;
  std::string summary;
  std::vector<Option> result_options;  // these shape the result, and the output records them
  std::vector<Option> run_options;
};

const std::vector<Command>& commands();

// Checks the operands and options, given by long name, and applies the defaults.
Step make_step(const Command& command, const std::vector<std::string>& operands,
               const std::map<std::string, std::string>& given);

}  // namespace shardrun::cli
