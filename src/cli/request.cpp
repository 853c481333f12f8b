#include "cli/request.hpp"

#include "cli/batch_script.hpp"
#include "cli/process/console.hpp"
#include "cli/sbatch.hpp"
#include "core/json.hpp"
#include "storage/pending_file.hpp"

namespace shardrun::job {

std::string carry_out(const Request& request, World& world, double began) {
  Job job = request.file.job;
  const SlurmRequest& batch = request.file.batch;
  const auto job_file = job.file.empty() ? std::filesystem::path() : std::filesystem::absolute(job.file);
  // The steps' paths are relative to the job's folder, which is also where sbatch puts the log.
  std::filesystem::current_path(folder_of(job.file));
  if (request.action == Action::run) return run_job(job, world, began, print_out);
  std::ranges::copy(batch.problems, std::back_inserter(job.problems));
  if (request.action == Action::dry_run) return dry_run_job(job, world);

  dry_run_job(job, world);
  if (!world.is_root()) return "";
  const std::string script = batch_script(batch, std::filesystem::read_symlink("/proc/self/exe"), job_file);
  if (request.action == Action::print_script) return request.json ? text_of({{"script", script}}) + "\n" : script;
  const auto [job_id, remarks] = call_sbatch(script);
  if (!remarks.empty()) world.say(remarks);
  return (request.json ? text_of({{"job_id", std::stoll(job_id)}}) : job_id) + "\n";
}

}  // namespace shardrun::job
