#include "ops/common/check_step.hpp"

#include "cli/kmeans_options.hpp"
#include "ops/common/values.hpp"

namespace shardrun::cli {
namespace {

std::string spelling_of(const Option& option, Spelling spelling) {
  if (spelling == Spelling::key) return option.key();
  return option.name.find(',') == std::string::npos ? "--" + option.name : std::string{'-', option.name.back()};
}

// Returns the value that counted, if there was one.
std::optional<std::string> apply(const Option& option, const Given& given, Spelling spelling, CheckedStep& checked) {
  const std::string name = spelling_of(option, spelling);
  const auto found = given.find(option.long_name());
  if (found == given.end() && option.required) {
    checked.mistakes.push_back({option.key(), fmt::format("{} needs {}{}{}", checked.step.command, name,
                                                          spelling == Spelling::key ? " = " : " ", option.value_name)});
  }
  if (found == given.end() && option.fallback.empty()) return {};
  const std::string& value = found == given.end() ? option.fallback : found->second;
  try {
    option.apply(checked.step, value);
  } catch (const BadValue& expected) {
    checked.mistakes.push_back({option.key(), expected.message(name, value)});
    return {};
  }
  return option.value_name.empty() ? "true" : value;
}

void record(const Option& option, const std::string& value, Step& step) {
  step.recorded[option.long_name()] = value;
  const std::string usual = option.fallback.empty() ? "" : option.canonical(option.fallback);
  if (const std::string text = option.canonical(value); text != usual) step.identity[option.long_name()] = text;
}

void take_distribution(CheckedStep& checked) {
  Step& step = checked.step;
  const std::string name = std::exchange(step.inputs, {}).front();
  try {
    step.generate.distribution = parse_choice<Distribution>(name, {"uniform", "normal", "integers", "blobs"});
  } catch (const BadValue& expected) {
    checked.mistakes.push_back({"input", expected.message("the distribution", name)});
  }
  step.recorded["distribution"] = step.identity["distribution"] = name;
  if (step.generate.range == usual_range(step.generate.distribution)) step.identity.erase("range");
}

}  // namespace

CheckedStep check_step(const Command& command, const std::vector<std::string>& operands, const Given& given,
                       Spelling spelling) {
  CheckedStep checked{.step = {.command = command.name, .inputs = operands}};
  Step& step = checked.step;
  const bool has_operands =
      command.operand_count == one_or_more ? !operands.empty() : operands.size() == command.operand_count;
  if (!has_operands) {
    checked.mistakes.push_back(
        {"input", fmt::format("{} takes {}, but was given {} {}", command.name,
                              command.operands.empty() ? "no operands" : command.operands, operands.size(),
                              spelling == Spelling::key ? "in input" : "operands")});
  }
  for (const Option& option : command.result_options) {
    if (const auto value = apply(option, given, spelling, checked)) record(option, *value, step);
  }
  for (const Option& option : command.run_options) apply(option, given, spelling, checked);
  if (step.settings.device == DeviceChoice::cpu && step.settings.comm == CommChoice::nccl) {
    checked.mistakes.push_back({"comm", fmt::format("{0}comm nccl needs a GPU, so it cannot go with {0}device cpu",
                                                    spelling == Spelling::key ? "" : "--")});
  }
  if (command.name == "kmeans") check_kmeans_options(given, spelling, checked);
  if (command.name == "generate" && has_operands) take_distribution(checked);
  return checked;
}

}  // namespace shardrun::cli
