#include "cli/process/binding.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

namespace shardrun {
namespace {

// The names of the options and parameters that ask for a binding, or the modifier :PE of a mapping.
bool asks_for_binding(const std::string& setting) {
  static const std::regex asks(
      R"(^(--?|\w*_)(bind[-_]to|binding_policy|cpu[-_](set|list)|cpus[-_]per|rank_?file|rf$)|:pe(-list)?=|^rankfile)",
      std::regex::icase);
  return std::regex_search(setting, asks);
}

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

bool settings_ask_for_binding() {
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if ((setting.starts_with("OMPI_MCA_") || setting.starts_with("PRTE_MCA_")) && asks_for_binding(*entry)) return true;
  }
  const char* home = std::getenv("HOME");
  const std::string own = home == nullptr ? "" : home;
  for (const std::string& path : {own + "/.openmpi/mca-params.conf", own + "/.prte/mca-params.conf",
                                  std::string("/etc/openmpi/openmpi-mca-params.conf")}) {
    std::ifstream file(path);
    for (std::string line; std::getline(file >> std::ws, line);) {
      if (asks_for_binding(line.substr(0, line.find('#')))) return true;
    }
  }
  return false;
}

std::vector<std::string> arguments_of(pid_t process) {
  std::ifstream file(fmt::format("/proc/{}/cmdline", process));
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

// Whether the parent is a launcher that started this very program, with no binding among its options. A wrapper
// between them may have chosen the cores. Open MPI 4 passes its options on as settings, to other hosts too.
bool has_plain_launcher() {
  const char* launched = std::getenv("OMPI_COMMAND");
  if (launched == nullptr || std::filesystem::path(launched).filename() != program_invocation_short_name) return false;
  const std::string name = contents_of(fmt::format("/proc/{}/comm", getppid()));
  if (!std::regex_search(name, std::regex("^(mpirun|mpiexec|orterun|orted|prterun)"))) return false;
  std::vector<std::string> options = arguments_of(getppid());
  options.erase(std::ranges::find_if(options, [&](const std::string& word) { return word.ends_with(launched); }),
                options.end());
  return std::ranges::none_of(options, asks_for_binding);
}

}  // namespace

void undo_default_binding() {
  const char* ranks = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (ranks == nullptr || std::strtol(ranks, nullptr, 10) > 2 || !has_plain_launcher() || settings_ask_for_binding())
    return;
  if (cpu_set_t cores{}; sched_getaffinity(getppid(), sizeof(cores), &cores) == 0)
    sched_setaffinity(0, sizeof(cores), &cores);
}

}  // namespace shardrun
