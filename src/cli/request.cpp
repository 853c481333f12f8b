#include "cli/request.hpp"

#include "cli/batch_script.hpp"
#include "cli/sbatch.hpp"
#include "core/json.hpp"

namespace shardrun::job {

std::string carry_out(const Request& request, World& world, double began) {
  Job job = request.file.job;
  const SlurmRequest& batch = request.file.batch;
  if (request.action == Action::run) return run_job(job, world, began);
  std::ranges::copy(batch.problems, std::back_inserter(job.problems));
  if (request.action == Action::dry_run) return dry_run_job(job, world);

  // The check enters the job's folder, which is then where sbatch puts the log.
  const auto job_file = job.file.empty() ? std::filesystem::path() : std::filesystem::absolute(job.file);
  dry_run_job(job, world);
  if (!world.is_root()) return "";
  const std::string script = batch_script(batch, std::filesystem::read_symlink("/proc/self/exe"), job_file);
  if (request.action == Action::print_script) return request.json ? text_of({{"script", script}}) + "\n" : script;
  const auto [job_id, remarks] = call_sbatch(script);
  if (!remarks.empty()) world.say(remarks);
  return (request.json ? text_of({{"job_id", std::stoll(job_id)}}) : job_id) + "\n";
}

}  // namespace shardrun::job
