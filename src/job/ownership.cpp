#include "job/ownership.hpp"

#include "ops/common/axis_recipe.hpp"

namespace shardrun::job {
namespace {

namespace fs = std::filesystem;

Found look(const Attributes& signature, const Task& task) {
  const std::string& output = task.step().output;
  if (output.empty() || !is_taken(output)) return Found::nothing;
  Attributes found;
  try {
    found = read_attributes(output);
  } catch (const Error&) {
    return Found::foreign;
  }
  const auto agrees = [&](const char* name) { return found.contains(name) && found.at(name) == signature.at(name); };
  const auto recipe_in = [](const Attributes& all) { return attribute_or_empty<std::string>(all, "recipe"); };
  const bool is_same = Fingerprint::matches(recipe_in(found), recipe_in(signature));
  if (!is_same && !(agrees("job") && agrees("job_output"))) return Found::foreign;
  if (const auto& axes = task.computation().axes) refuse_former_output(task.step(), *axes, found);
  return is_same ? Found::up_to_date : Found::outdated;
}

}  // namespace

Attributes signature_of(const Job& job, const Step& step, const std::string& recipe) {
  const fs::path file = fs::current_path() / fs::path(job.file).filename();
  return {{"recipe", recipe},
          {"job", file.lexically_relative(FileStatus::of(folder_of(step.output)).path).string()},
          {"job_output", fs::path(step.output).filename().string()}};
}

Found look_at_output(World& world, const Job& job, const Task& task) {
  Found found = world.is_root() ? look(signature_of(job, task.step(), task.recipe()), task) : Found::nothing;
  world.broadcast(std::as_writable_bytes(std::span(&found, 1)));
  return found;
}

bool require_ownership(const Step& step, Found found) {
  if (found == Found::foreign && !step.force)
    throw bad_input("{} already exists, and this step did not write it; force = true replaces it", step.output);
  return step.force || found == Found::outdated;
}

}  // namespace shardrun::job
