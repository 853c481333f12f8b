#include "cli/sbatch.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/algorithm/string/trim.hpp>
#include <cstring>
#include <regex>

#include "cli/process/launch.hpp"
#include "core/error.hpp"

namespace shardrun::job {
namespace {

// Unlike a pipe, it never fills up, so nothing need be read while sbatch runs.
class MemoryFile {
 public:
  explicit MemoryFile(const std::string& text = "") : descriptor_(memfd_create("sbatch", MFD_CLOEXEC)) {
    if (pwrite(descriptor_, text.data(), text.size(), 0) != std::ssize(text))
      throw failure("cannot prepare to run sbatch: {}", system_reason());
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  std::string text() const {
    std::string text(lseek(descriptor_, 0, SEEK_END), '\0');
    if (pread(descriptor_, text.data(), text.size(), 0) < 0)
      throw failure("cannot read sbatch's answer: {}", system_reason());
    return boost::trim_copy(text);
  }

 private:
  int descriptor_;
};

// The job inherits this. Under a launcher, it must not inherit the identity of this rank.
std::vector<char*> environment_for_job() {
  static const std::regex of_rank("(PMIX?|OMPI(?!_ALLOW))_.*");
  std::vector<char*> kept;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    if (!has_rank_environment() || !std::regex_match(std::string(*entry, std::strcspn(*entry, "=")), of_rank))
      kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

// Returns whether it succeeded.
bool run_sbatch(const MemoryFile& in, const MemoryFile& out, const MemoryFile& errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  std::string program = "sbatch";
  std::string option = "--parsable";
  const std::array<char*, 3> words{program.data(), option.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, words.data(), environment_for_job().data());
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) throw failure("there is no sbatch on the PATH; `shardrun run` runs a job without Slurm");
  if (error != 0) throw failure("cannot run sbatch: {}", system_reason(error));
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) throw failure("cannot wait for sbatch: {}", system_reason());
  return status == 0;
}

}  // namespace

Submission call_sbatch(const std::string& script) {
  const MemoryFile out;
  const MemoryFile errors;
  const bool succeeded = run_sbatch(MemoryFile(script), out, errors);
  const std::string answer = out.text();
  const std::string said = boost::trim_copy(errors.text() + "\n" + answer);
  if (!succeeded) throw failure("sbatch refused the job:\n{}", said);
  // A site's wrapper may add lines, or drop --parsable.
  static const std::regex id_line("^(?:Submitted batch job )?(\\d+)(?:;.*| on cluster .*)?$", std::regex::multiline);
  std::smatch match;
  if (!std::regex_search(answer, match, id_line))
    throw failure("sbatch gave no job id; see squeue before trying again:\n{}", said);
  return {match[1], errors.text()};
}

}  // namespace shardrun::job
