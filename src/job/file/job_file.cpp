#include "job/file/job_file.hpp"

#include "job/file/steps.hpp"
#include "ops/common/suggest.hpp"

namespace shardrun::job {
namespace {

std::string heading(const std::string& name, bool is_repeated) {
  return is_repeated ? "[[" + name + "]]" : "[" + name + "]";
}

// The name of the table that this one is, or was meant to be. Empty if it is none of them.
std::string identify(const Table& table, std::vector<Problem>& problems) {
  if (table.line == 0) {
    for (const Entry& entry : table.entries)
      problems.push_back({entry.line, fmt::format("'{}' must stand under [[step]], [defaults] or [slurm]", entry.key)});
    return "";
  }
  const std::string name = nearest_name(table.name, {"step", "defaults", "slurm"});
  const std::string typed = heading(table.name, table.is_repeated);
  const std::string meant = heading(name, name == "step");
  if (name.empty()) {
    problems.push_back(
        {table.line, fmt::format("there is no table {}; a job has [[step]], [defaults] and [slurm]", typed)});
  } else if (typed != meant) {
    problems.push_back({table.line, fmt::format("there is no table {}; did you mean '{}'?", typed, meant)});
  }
  return name;
}

}  // namespace

JobFile read_job_file(const std::string& file, const Given& overrides) {
  Job job{.file = file, .json = overrides.contains("json")};
  const std::vector<Table> tables = read_tables(file, job.problems);
  std::vector<Table> steps;
  Table defaults;
  Table slurm;
  for (const Table& table : tables) {
    const std::string name = identify(table, job.problems);
    if (name == "step") steps.push_back(table);
    if (name == "defaults") std::ranges::copy(table.entries, std::back_inserter(defaults.entries));
    if (name == "slurm") std::ranges::copy(table.entries, std::back_inserter(slurm.entries));
  }
  if (steps.empty() && !tables.empty()) job.problems.push_back({0, "the job has no steps; each starts with [[step]]"});
  read_steps(steps, defaults, overrides, job);

  // The ranks watch each other for the whole launch, so the longest timeout that a step sets counts.
  std::optional<double> timeout;
  for (const JobStep& each : job.steps) {
    job.json = job.json || each.step.json;
    if (each.lines.contains("timeout")) timeout = std::max(timeout.value_or(0), each.step.timeout);
  }
  job.timeout = overrides.contains("timeout") ? std::stod(overrides.at("timeout")) : timeout.value_or(default_timeout);

  SlurmRequest batch = read_batch(slurm);
  job.ranks = batch.layout.ranks;
  job.memory = batch.layout.memory;
  for (JobStep& each : job.steps) each.step.json = job.json;
  return {std::move(job), std::move(batch)};
}

}  // namespace shardrun::job
