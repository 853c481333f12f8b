#include "cli/help.hpp"

#include <boost/program_options.hpp>
#include <sstream>

#include "cli/versions.hpp"

namespace shardrun::cli {
namespace {

namespace po = boost::program_options;

constexpr std::string_view about_inputs =
    "An INPUT is FILES:/path/to/dataset, where FILES is a path, a quoted glob or @list.txt.\n"
    "Files may be HDF5, netCDF, .npy, safetensors or vectors such as .fvecs and .fbin.\n"
    "`shardrun info FILE` shows the INPUT to type.\n";

const std::map<std::string_view, std::string_view> examples{
    {"reduce", "points.h5:/data --axis 0 --stats mean,std"},
    {"scan", "points.h5:/data --axis 0 -o running.h5"},
    {"sos", "points.h5:/data --columns 0:3 -o energy.h5"},
    {"add", "points.h5:/data points.h5:/data -o twice.h5"},
    {"kmeans", "points.h5:/data -k 2:10 --standardize -o clusters.h5"},
    {"predict", "points.h5:/data --model clusters.h5 -o labels.h5"},
    {"run", "job.toml --dry-run"},
    {"submit", "job.toml --print"},
    {"info", "points.h5"},
    {"import", "table.csv --columns 0:2 -o table.h5"},
    {"generate", "blobs --shape 100000,8 --centers 5 -o points.h5"},
    {"report", "clusters.h5 -o clusters.html"},
    {"doctor", "--json"},
    {"completion", "> shardrun.bash && source shardrun.bash"},
};

po::options_description describe(const char* caption, const std::vector<Option>& options) {
  po::options_description description(caption, 110);
  for (const Option& option : options) {
    const std::string help = option.help + (option.required ? " (required)" : "") +
                             (option.fallback.empty() ? "" : " (default " + option.fallback + ")");
    if (option.value_name.empty()) {
      description.add_options()(option.name.c_str(), help.c_str());
    } else {
      description.add_options()(option.name.c_str(), po::value<std::string>()->value_name(option.value_name),
                                help.c_str());
    }
  }
  return description;
}

}  // namespace

po::options_description describe_options(const Command& command) {
  po::options_description options;
  if (!command.result_options.empty()) options.add(describe("Options", command.result_options));
  std::vector<Option> running = command.run_options;
  running.push_back({.name = "help,h", .help = "show this text"});
  options.add(describe(command.result_options.empty() ? "Options" : "Running", running));
  return options;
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
                     command.operands, command.operands.empty() ? "" : " ", command.summary, examples.at(command.name),
                     options.str(), command.operands.starts_with("INPUT") ? fmt::format("\n{}", about_inputs) : "");
}

std::string version_text() {
  std::string text;
  for (const auto& [name, number] : versions()) text += fmt::format("{} {}\n", name, number.empty() ? "none" : number);
  return text;
}

}  // namespace shardrun::cli
