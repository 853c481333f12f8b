#include "cli/command_line.hpp"

#include <boost/program_options.hpp>

#include "cli/help.hpp"
#include "ops/common/expression/options.hpp"
#include "ops/common/suggest.hpp"

namespace shardrun::cli {
namespace {

namespace po = boost::program_options;

Error unknown_command(const std::string& name) {
  std::vector<std::string> names{"--help", "--version"};
  for (const Command& command : commands()) names.push_back(command.name);
  return bad_input("there is no command '{}'{}", name, suggestion(name, names, "; `shardrun --help` lists them"));
}

Launch parse_command(const ProgramCommand& command, const std::vector<std::string>& arguments) {
  const po::options_description options = describe_options(command);
  // An abbreviation could come to mean something else once options are added.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;

  std::vector<std::string> operands;
  Given given;
  for (const po::option& option : po::command_line_parser(arguments).options(options).style(style).run().options) {
    const std::string value = option.value.empty() ? "" : option.value.front();
    if (option.position_key >= 0) {
      operands.push_back(value);
    } else if (option.original_tokens.size() == 2 && value.starts_with("--")) {
      throw bad_input("{} needs a value before {}", option.original_tokens.front(), value);
    } else if (option.string_key == "let") {
      add_binding(given["let"], value);
    } else {
      given[option.string_key] = value;  // the last one counts, so a script's defaults can be overridden
    }
  }
  if (given.contains("help")) return Launch::printing(help_for(command));
  const StepCheck check = check_step(command, find_operation(command.name), operands, given, Origin::command_line);
  if (!check.mistakes.empty()) throw bad_input("{}", check.mistakes.front().message);
  return command.launch(check.step, given);
}

}  // namespace

Launch parse_command_line(const std::vector<std::string>& arguments) {
  if (arguments.empty()) throw bad_input("a command is needed\n{}", overview());
  const std::string& name = arguments.front();
  if (name == "help" && arguments.size() > 1) return parse_command_line({arguments[1], "--help"});
  if (name == "--help" || name == "-h" || name == "help") return Launch::printing(overview());
  if (name == "--version") return Launch::printing(version_text());
  const auto command = std::ranges::find(commands(), name, &Command::name);
  if (command == commands().end()) throw unknown_command(name);
  try {
    return parse_command(*command, {arguments.begin() + 1, arguments.end()});
  } catch (const po::unknown_option& error) {
    const std::string typed = error.get_option_name();
    throw bad_input("{}{}", error.what(), command->suggest_option(typed.substr(0, typed.find('='))));
  } catch (const po::error& error) {
    throw bad_input("{}; `shardrun {} --help` lists the options", error.what(), name);
  }
}

}  // namespace shardrun::cli
