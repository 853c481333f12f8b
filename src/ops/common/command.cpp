#include "ops/common/command.hpp"

#include "ops/common/suggest.hpp"

namespace shardrun {
namespace {

std::string spelling_of(const Option& option, Origin origin) {
  if (origin == Origin::job_file) return option.key();
  return option.letter == 0 ? "--" + option.name : std::string{'-', option.letter};
}

void record(const Option& option, const std::string& value, Step& step) {
  const auto canonical = [&](const std::string& text) {
    // The files themselves enter the fingerprint, so their names do not matter here.
    return option.input_in(text).empty() ? option.form.canonical(text) : "file";
  };
  step.recorded[option.name] = value;
  if (canonical(value) != (option.fallback.empty() ? "" : canonical(option.fallback)))
    step.identity[option.name] = canonical(value);
}

void apply(const Option& option, StepCheck& check) {
  const std::string name = spelling_of(option, check.origin);
  const auto found = check.given.find(option.name);
  const bool is_given = found != check.given.end();
  if (!is_given && option.is_required && (option.shapes_result || check.origin != Origin::library)) {
    check.mistakes.push_back(
        {option.key(), fmt::format("{} needs {}{}{}", check.step.command, name,
                                   check.origin == Origin::job_file ? " = " : " ", option.form.name)});
  }
  if (!is_given && option.fallback.empty()) return;
  const std::string& value = is_given ? found->second : option.fallback;
  try {
    option.apply(check.step, value);
    if (option.shapes_result) record(option, option.is_flag() ? "true" : value, check.step);
  } catch (const BadValue& expected) {
    check.mistakes.push_back({option.key(), expected.message(name, value)});
  } catch (const Error& whole_message) {
    check.mistakes.push_back({option.key(), whole_message.what()});
  }
}

}  // namespace

const Option* Command::find(std::string_view option) const {
  const auto found = std::ranges::find(options, option, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

std::string Command::suggest_option(const std::string& typed) const {
  std::vector<std::string> flags{"--help"};
  for (const Option& option : options) flags.push_back("--" + option.name);
  return suggestion(typed, flags, fmt::format("; `shardrun {} --help` lists the options", name));
}

StepCheck check_step(const Command& command, const Operation* operation, const std::vector<std::string>& operands,
                     const Given& given, Origin origin) {
  StepCheck check{
      .step = {.command = command.name, .operation = operation, .inputs = operands}, .given = given, .origin = origin};
  const Operands& wanted = command.operands;
  if (wanted.count == one_or_more ? operands.empty() : operands.size() != wanted.count) {
    check.mistakes.push_back({"input", fmt::format("{} takes {}, but was given {} {}", command.name,
                                                   wanted.count == 0 ? "no operands" : wanted.form, operands.size(),
                                                   origin == Origin::job_file ? "in input" : "operands")});
  }
  for (const Option& option : command.options) apply(option, check);
  const Settings& settings = check.step.settings;
  if (settings.device == DeviceChoice::cpu && settings.comm == CommChoice::nccl) {
    check.mistakes.push_back(
        {"comm", fmt::format("{0}comm nccl needs a GPU, so it cannot go with {0}device cpu", check.dashes())});
  }
  command.check(check);
  return check;
}

}  // namespace shardrun
