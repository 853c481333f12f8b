#include "cli/command_line.hpp"

#include <boost/program_options.hpp>

#include "cli/completion.hpp"
#include "cli/help.hpp"
#include "ops/common/check_step.hpp"
#include "ops/common/suggest.hpp"

namespace shardrun::cli {
namespace {

namespace po = boost::program_options;

job::Action action_of(const Command& command, const Given& given) {
  if (command.name == "run") return given.contains("dry-run") ? job::Action::dry_run : job::Action::run;
  return given.contains("print") ? job::Action::print_script : job::Action::submit;
}

Request make_request(const Command& command, const std::vector<std::string>& operands, const Given& given) {
  const auto [step, mistakes] = check_step(command, operands, given, Spelling::flag);
  if (!mistakes.empty()) throw bad_input("{}", mistakes.front().message);
  if (command.name == "completion") return completion_script();
  if (command.name != "run" && command.name != "submit") return step;
  return job::Request{action_of(command, given), job::read_job_file(operands.front(), given), step.json};
}

Error unknown_command(const std::string& name) {
  std::vector<std::string> names{"--help", "--version"};
  for (const Command& command : commands()) names.push_back(command.name);
  return bad_input("there is no command '{}'{}", name, suggestion(name, names, "; `shardrun --help` lists them"));
}

std::string suggest_option(const Command& command, const std::string& typed, const std::string& otherwise) {
  std::vector<std::string> flags{"--help"};
  for (const Option& option : command.options()) flags.push_back("--" + option.long_name());
  return suggestion(typed.substr(0, typed.find('=')), flags, otherwise);
}

Request parse_command(const Command& command, const std::vector<std::string>& arguments) {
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
    } else {
      given[option.string_key] = value;  // the last one counts, so a script's defaults can be overridden
    }
  }
  return given.contains("help") ? help_for(command) : make_request(command, operands, given);
}

}  // namespace

Request parse_command_line(const std::vector<std::string>& arguments) {
  if (arguments.empty()) throw bad_input("a command is needed\n{}", overview());
  const std::string& name = arguments.front();
  if (name == "help" && arguments.size() > 1) return parse_command_line({arguments[1], "--help"});
  if (name == "--help" || name == "-h" || name == "help") return overview();
  if (name == "--version") return version_text();
  const auto command = std::ranges::find(commands(), name, &Command::name);
  if (command == commands().end()) throw unknown_command(name);
  const std::string see_help = fmt::format("; `shardrun {} --help` lists the options", name);
  try {
    return parse_command(*command, {arguments.begin() + 1, arguments.end()});
  } catch (const po::unknown_option& error) {
    throw bad_input("{}{}", error.what(), suggest_option(*command, error.get_option_name(), see_help));
  } catch (const po::error& error) {
    throw bad_input("{}{}", error.what(), see_help);
  }
}

}  // namespace shardrun::cli
