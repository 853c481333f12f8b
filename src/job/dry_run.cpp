#include <fmt/ranges.h>

#include "core/text.hpp"
#include "job/sharing.hpp"
#include "ops/common/task.hpp"

namespace shardrun {
namespace {

using namespace job;

std::string array_text(const Json& array) { return shape_text(array["shape"]) + " " + array.value("dtype", ""); }

Json json_of(const std::string& name, const Shape& shape, Type type) {
  return {{"name", name}, {"shape", shape}, {"dtype", name_of(type)}, {"bytes", count_of(shape) * size_of(type)}};
}

const char* state_of(const Checked& checked) {
  if (checked.found == Found::up_to_date) return "up to date";
  if (checked.has_checkpoint) return "will run, from its checkpoint if that still holds";
  if (checked.found == Found::foreign) return "will run, and replace a file that it did not write";
  return checked.found == Found::outdated ? "will run again, as its inputs or options changed" : "will run";
}

Json describe_step(const JobStep& entry, const Checked& checked, Index ranks, Index memory) {
  const Step& step = entry.step;
  Json json{{"op", step.command},          {"line", entry.line},
            {"title", title_of(step)},     {"state", state_of(checked)},
            {"checked", checked.is_known}, {"inputs", Json::array()},
            {"datasets", Json::array()},   {"output_bytes", static_cast<Index>(checked.output_bytes())},
            {"memory_bytes", memory},      {"model_bytes", checked.workload.model_bytes}};
  if (checked.found == Found::up_to_date) json["skipped"] = true;
  for (const CheckedInput& input : checked.inputs)
    json["inputs"].push_back(json_of(input.name, input.shape, input.type));
  for (const DatasetSpec& spec : checked.datasets)
    json["datasets"].push_back(json_of("/" + spec.name, spec.shape, spec.type));
  if (checked.inputs.empty() && checked.datasets.empty()) return json;
  const auto [shape, type] = checked.inputs.empty()
                                 ? std::pair{checked.datasets.front().shape, checked.datasets.front().type}
                                 : std::pair{checked.inputs.front().shape, checked.inputs.front().type};
  const Index rows = ceil_div(rows_of(shape), ranks);
  json["shard"] = {{"rows", rows}, {"bytes", rows * columns_of(shape) * size_of(type)}};
  return json;
}

std::string text_of_step(const Json& step, Index ranks) {
  std::string text =
      fmt::format("{} (line {}): {}\n", step.value("title", ""), step.value("line", 0), step.value("state", ""));
  const auto add = [&](const char* label, const std::string& value) {
    text += fmt::format("  {:<8}{}\n", label, value);
  };
  const auto add_arrays = [&](const char* label, const Json& arrays) {
    for (const Json& array : arrays)
      add(label, fmt::format("{}: {}, {}", array.value("name", ""), array_text(array), size_text(array["bytes"])));
  };
  if (!step["checked"]) add("reads", "a shape that an earlier step will find, so it is checked after that");
  add_arrays("reads", step["inputs"]);
  add_arrays("writes", step["datasets"]);
  if (step.contains("skipped") || !step.contains("shard")) return text;
  add("shards", fmt::format("{} of up to {} rows, {} each", ranks, step["shard"].value("rows", Index{0}),
                            size_text(step["shard"]["bytes"])));
  const std::string model =
      step["model_bytes"] == 0 ? "" : ", of which the model takes about " + size_text(step["model_bytes"]);
  add("memory", fmt::format("at most {} a rank{}", size_text(step["memory_bytes"]), model));
  if (step.contains("sharing")) add("sharing", step["sharing"]);
  return text;
}

std::string describe_sharing(const Job& job, const Sharing& sharing) {
  std::vector<int> lines;
  lines.reserve(sharing.others.size());
  for (const std::size_t other : sharing.others) lines.push_back(job.steps[other].line);
  return fmt::format("{} the step{} at line{} {}",
                     sharing.way == Sharing::Way::resident ? "the input stays in memory for" : "one read also serves",
                     lines.size() == 1 ? "" : "s", lines.size() == 1 ? "" : "s", fmt::join(lines, ", "));
}

}  // namespace

std::string dry_run_job(const Job& job, World& world) {
  Machine machine(world);
  Checker checker(job, machine);
  const std::vector<Checked>& checked = checker.checked();
  const Index ranks = job.ranks > 0 && !world.is_launched() ? job.ranks : world.size();
  Json steps = Json::array();
  std::vector<bool> is_done(checked.size());
  std::vector<bool> is_served(checked.size());
  double output_bytes = 0;
  for (std::size_t i = 0; i < checked.size(); is_done[i++] = true) {
    const Settings& settings = job.steps[i].step.settings;
    const Index memory = settings.memory == 0 && job.memory > 0 ? default_limit(job.memory) : machine.memory(settings);
    steps.push_back(describe_step(job.steps[i], checked[i], ranks, memory));
    if (checked[i].found == Found::up_to_date) continue;
    output_bytes += checked[i].output_bytes();
    const Sharing sharing = is_served[i] ? Sharing{} : plan_sharing(job, checked, is_done, i, ranks, memory);
    if (sharing.way != Sharing::Way::none) steps.back()["sharing"] = describe_sharing(job, sharing);
    for (const std::size_t other : sharing.others) is_served[other] = true;
  }
  if (job.json) return text_of({{"dry_run", true}, {"ranks", ranks}, {"steps", steps}}) + "\n";

  std::string text;
  for (std::size_t i = 0; i < steps.size(); ++i)
    text += fmt::format("[{}/{}] {}\n", i + 1, steps.size(), text_of_step(steps[i], ranks));
  const bool knows_all = std::ranges::all_of(
      checked, [](const Checked& step) { return step.is_known && (step.writes.empty() || !step.datasets.empty()); });
  return text + fmt::format("No problems. The steps that will run write {}{}.\n", size_text(output_bytes),
                            knows_all ? "" : ", and more whose size is not known yet");
}

}  // namespace shardrun
