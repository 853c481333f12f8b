// The one definition of every command and option.
#pragma once

#include "ops/common/canonical.hpp"
#include "ops/common/step.hpp"

namespace shardrun::cli {

struct Option {
  std::string name;        // with ",k" after it if it has a short form
  std::string value_name;  // empty for a switch
  std::string fallback;    // the default, as it would be typed
  std::string help;
  void (*apply)(Step& step, const std::string& value);
  std::string (*canonical)(const std::string& value) = canonical::as_typed;
  bool required = false;

  std::string long_name() const { return name.substr(0, name.find(',')); }
  // Its name in a job file, where `op` is taken by the command.
  std::string key() const { return name == "op" ? "scan-op" : long_name(); }
};

inline constexpr std::size_t one_or_more = SIZE_MAX;

struct Command {
  std::string name;
  std::string operands;
  std::size_t operand_count;
  std::string summary;
  std::vector<Option> result_options;  // these shape the result, and the output records them
  std::vector<Option> run_options;

  std::vector<Option> options() const;
  // Whether a job may have it.
  bool is_step() const;
  bool saves_checkpoints() const;
};

const std::vector<Command>& commands();
// There must be one.
const Command& command_named(const std::string& name);

}  // namespace shardrun::cli
