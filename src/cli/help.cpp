#include "cli/help.hpp"

#include <boost/program_options.hpp>
#include <sstream>

#include "cli/versions.hpp"

namespace shardrun::cli {
namespace {

namespace po = boost::program_options;

constexpr std::string_view about_inputs =
    "An INPUT is FILES:/path/to/dataset, where FILES is a path, a quoted glob or @list.txt.\n"
    "Files may be HDF5, netCDF, Zarr, Parquet, .npy, safetensors or vectors such as .fvecs and .fbin.\n"
    "`shardrun info FILE` shows the INPUT to type.\n";

void describe(const Option& option, po::options_description& description) {
  const std::string names = option.letter == 0 ? option.name : option.name + ',' + option.letter;
  const std::string help = option.help + (option.is_required ? " (required)" : "") +
                           (option.fallback.empty() ? "" : " (default " + option.fallback + ")");
  if (option.is_flag()) {
    description.add_options()(names.c_str(), help.c_str());
  } else {
    description.add_options()(names.c_str(), po::value<std::string>()->value_name(option.form.name), help.c_str());
  }
}

}  // namespace

po::options_description describe_options(const Command& command) {
  const bool has_two_groups = std::ranges::any_of(command.options, &Option::shapes_result);
  po::options_description shaping("Options", 110);
  po::options_description running(has_two_groups ? "Running" : "Options", 110);
  for (const Option& option : command.options) describe(option, option.shapes_result ? shaping : running);
  running.add_options()("help,h", "show this text");
  po::options_description all;
  if (has_two_groups) all.add(shaping);
  return all.add(running);
}

std::string overview() {
  std::string text =
      "Usage: shardrun COMMAND OPERAND... [OPTION...]\nRun it bare, under mpirun or under srun --mpi=pmix.\n\n";
  for (const Command& command : commands()) text += fmt::format("  {:<12}{}\n", command.name, command.summary);
  return fmt::format("{}\n{}`shardrun COMMAND --help` lists the options, with an example.\n", text, about_inputs);
}

std::string help_for(const Command& command) {
  std::ostringstream options;
  options << describe_options(command);
  return fmt::format("Usage: shardrun {0} {1}{2}[OPTION...]\n{3}.\n\nExample: shardrun {0} {4}\n{5}{6}", command.name,
                     command.operands.form, command.operands.count == 0 ? "" : " ", command.summary, command.example,
                     options.str(), command.operands.kind == ValueKind::input ? fmt::format("\n{}", about_inputs) : "");
}

std::string version_text() {
  std::string text;
  for (const auto& [name, number] : versions()) text += fmt::format("{} {}\n", name, number.empty() ? "none" : number);
  return text;
}

}  // namespace shardrun::cli
