#include "job/ownership.hpp"

namespace shardrun::job {
namespace {

namespace fs = std::filesystem;

Found look(const Attributes& signature, const std::string& output) {
  if (output.empty() || !is_taken(output)) return Found::nothing;
  Attributes found;
  try {
    found = read_attributes(output);
  } catch (const Error&) {
    return Found::foreign;
  }
  const auto agrees = [&](const char* name) { return found.contains(name) && found.at(name) == signature.at(name); };
  const auto recipe_in = [](const Attributes& all) { return attribute_or_empty<std::string>(all, "recipe"); };
  if (Fingerprint::matches(recipe_in(found), recipe_in(signature))) return Found::up_to_date;
  return agrees("job") && agrees("job_output") ? Found::outdated : Found::foreign;
}

}  // namespace

Attributes signature_of(const Job& job, const Step& step, const std::string& recipe) {
  const fs::path file = fs::current_path() / fs::path(job.file).filename();
  return {{"recipe", recipe},
          {"job", file.lexically_relative(FileStatus::of(folder_of(step.output)).path).string()},
          {"job_output", fs::path(step.output).filename().string()}};
}

Found look_at_output(World& world, const Job& job, const Step& step, const std::string& recipe) {
  Found found = world.is_root() ? look(signature_of(job, step, recipe), step.output) : Found::nothing;
  world.broadcast(std::as_writable_bytes(std::span(&found, 1)));
  return found;
}

bool require_ownership(const Step& step, Found found) {
  if (found == Found::foreign && !step.force)
    throw bad_input("{} already exists, and this step did not write it; force = true replaces it", step.output);
  return step.force || found == Found::outdated;
}

}  // namespace shardrun::job
