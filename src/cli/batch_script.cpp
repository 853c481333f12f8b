#include "cli/batch_script.hpp"

#include <fmt/ranges.h>

#include <iomanip>
#include <regex>
#include <sstream>

#include "script_template.hpp"
#include "storage/file_names.hpp"

namespace shardrun::job {
namespace {

bool is_control(unsigned char letter) { return std::iscntrl(letter) != 0; }

bool is_plain(const std::string& text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

// sbatch knows quotes and backslashes, and expands nothing.
std::string directives(const SbatchOptions& options) {
  std::ostringstream lines;
  for (const auto& [name, value] : options) {
    lines << (lines.view().empty() ? "" : "\n") << "#SBATCH --" << name;
    if (value && is_plain(*value)) lines << '=' << *value;
    if (value && !is_plain(*value)) lines << '=' << std::quoted(*value);
  }
  return lines.str();
}

std::string setup_lines(const SlurmRequest& batch) {
  std::vector<std::string> lines;
  lines.reserve(batch.modules.size() + batch.setup.size());
  for (const std::string& name : batch.modules) lines.push_back("module load " + shell_word(name));
  lines.insert(lines.end(), batch.setup.begin(), batch.setup.end());
  return fmt::to_string(fmt::join(lines, "\n"));
}

// The job keeps its GPUs, but a step that does not ask for them by task shows each task all those of its node. Under
// srun --gpu-bind=none, Slurm 22.05 would unset CUDA_VISIBLE_DEVICES, and so show it other jobs' GPUs too.
constexpr const char* without_gpu_binding =
    "env -u SLURM_GPUS_PER_TASK -u SLURM_TRES_PER_TASK -u SLURM_NTASKS_PER_GPU -u SLURM_GPU_BIND -u SLURM_TRES_BIND "
    "\\\n  ";

std::string launcher_words(const SlurmRequest& batch) {
  if (batch.launcher == Launcher::mpirun) {
    // Slurm signals only job steps, which the ranks on mpirun's own node are not in unless it starts a daemon there.
    // Each daemon is one task, and must see the GPUs of all its ranks.
    // A daemon of Open MPI 5 would die of the signal, and mpirun would then exit with 0.
    return std::string(without_gpu_binding) +
           "OMPI_MCA_ras_base_launch_orted_on_hn=1 \\\n"
           "  PRTE_MCA_prte_launch_agent='env --ignore-signal=USR1,USR2 prted' \\\n"
           "  PRTE_MCA_ras_base_launch_orted_on_hn=1 mpirun --bind-to none";
  }
  const auto binding = batch.options.find("gpu-bind");
  const bool is_unbound = binding != batch.options.end() && binding->second == "none";
  // Not every version of srun inherits the count.
  const auto cpus = batch.options.find("cpus-per-task");
  return fmt::format("{}srun --mpi={} --kill-on-bad-exit=1{}", is_unbound ? without_gpu_binding : "",
                     shell_word(batch.mpi),
                     cpus == batch.options.end() ? "" : " --cpus-per-task=" + shell_word(cpus->second.value_or("")));
}

// In one pass, so that a value which looks like a field stays text.
std::string fill(const std::string& text, const std::map<std::string, std::string>& fields) {
  const std::regex field("@(\\w+)@");
  std::string filled;
  auto rest = text.cbegin();
  for (std::smatch match; std::regex_search(rest, text.cend(), match, field); rest = match[0].second)
    filled += match.prefix().str() + fields.at(match[1]);
  return filled.append(rest, text.cend());
}

}  // namespace

std::string batch_script(const SlurmRequest& batch, const std::filesystem::path& program,
                         const std::filesystem::path& job_file) {
  std::string name = job_file.stem();
  std::ranges::replace_if(name, is_control, '_');
  SbatchOptions options = batch.options;
  options.emplace("job-name", name);
  return fill(script_template, {{"directives", directives(options)},
                                {"folder", shell_word(job_file.parent_path())},
                                {"setup", setup_lines(batch)},
                                {"launcher", launcher_words(batch)},
                                {"program", shell_word(program)},
                                {"job", shell_word(job_file)},
                                {"max_requeues", std::to_string(batch.max_requeues)}});
}

}  // namespace shardrun::job
