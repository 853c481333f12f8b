#include "cli/commands.hpp"

#include <ranges>

#include "cli/completion.hpp"
#include "cli/doctor.hpp"
#include "cli/request.hpp"
#include "core/text.hpp"
#include "ops/common/task.hpp"
#include "ops/info/info.hpp"
#include "report/report.hpp"

namespace shardrun::cli {
namespace {

Launch launch_operation(const Step& step, const Given& /*given*/) {
  const auto perform = [step](World& world, double began) {
    Machine machine(world);
    const Json report = run_step(step, machine, began);
    if (!world.is_root()) return std::string();  // only its report is whole
    return step.json ? text_of(report) + "\n" : summary_of(step, report);
  };
  return {.perform = perform,
          .timeout = step.timeout,
          .stops_at_checkpoint = step.operation->find("checkpoint-every") != nullptr};
}

// For a command that has no checkpoints.
template <std::string (*Perform)(const Step&, World&)>
Launch launch_tool(const Step& step, const Given& /*given*/) {
  return {.perform = [step](World& world, double) { return Perform(step, world); }, .timeout = step.timeout};
}

std::string list_files(const Step& step, World& /*world*/) { return describe_files(step); }

report::Figures figures_of(const report::Result& result) {
  const Operation* operation = find_operation(result.command());
  return operation != nullptr ? operation->figures(result) : report::no_figures(result);
}

std::string write_report(const Step& step, World& world) {
  if (!world.is_root()) return "";
  const report::Written written = report::write_page(step.inputs, step.output, step.force, figures_of);
  for (const std::string& warning : written.warnings) world.say(warning);
  if (!step.json) return fmt::format("wrote {} ({})\n", step.output, size_text(static_cast<double>(written.bytes)));
  const Json result{
      {"page", step.output}, {"bytes", written.bytes}, {"results", written.results}, {"warnings", written.warnings}};
  return text_of({{"op", "report"}, {"result", result}}) + "\n";
}

Launch launch_job(job::Action action, const Step& step, const Given& given) {
  const job::Request request{action, job::read_job_file(step.inputs.front(), given), step.json};
  return {.perform = std::bind_front(job::carry_out, request),
          .timeout = request.file.job.timeout,
          .stops_at_checkpoint = action == job::Action::run};
}

Launch launch_run(const Step& step, const Given& given) {
  return launch_job(given.contains("dry-run") ? job::Action::dry_run : job::Action::run, step, given);
}

Launch launch_submit(const Step& step, const Given& given) {
  return launch_job(given.contains("print") ? job::Action::print_script : job::Action::submit, step, given);
}

std::vector<ProgramCommand> make_commands() {
  const Options running = running_options();
  const Options json = only(running, {"json"});
  Options for_page = only(running, {"output", "force", "json"});
  for_page.front().form.name = "REPORT.html";
  // The options of `run` override the job file's, so they have no defaults of their own.
  Options overrides(running.begin() + 1, running.end());
  for (Option& option : overrides) option.fallback.clear();
  const Operands none{.form = "", .count = 0, .kind = ValueKind::text};
  const Operands job_file{.form = "JOB.toml", .count = 1, .kind = ValueKind::text};
  const auto flag = [](const char* name, const char* help) {
    Option option;
    option.name = name;
    option.help = help;
    return option;
  };
  const Option dry_run = flag("dry-run", "check the job and show the plan, but run nothing");
  const Option print = flag("print", "show the batch script, but submit nothing");

  std::vector<ProgramCommand> all{
      {{.name = "info",
        .summary = "The data sets of files, with the INPUT to type for each",
        .example = "points.h5",
        .operands = {.form = "FILE...", .kind = ValueKind::text},
        .options = json},
       launch_tool<list_files>},
      {{.name = "report",
        .summary = "One HTML page with the values and plots of results",
        .example = "clusters.h5 -o clusters.html",
        .operands = {.form = "OUT.h5...", .kind = ValueKind::text},
        .options = for_page},
       launch_tool<write_report>},
      {{.name = "run",
        .summary = "The steps of a job file, in one launch",
        .example = "job.toml --dry-run",
        .operands = job_file,
        .options = join({{dry_run}, overrides})},
       launch_run},
      {{.name = "submit",
        .summary = "The steps of a job file, through sbatch",
        .example = "job.toml --print",
        .operands = job_file,
        .options = {print, json.front()}},
       launch_submit},
      {{.name = "doctor",
        .summary = "The ranks, hosts, GPUs and versions of a launch, and a timed all-reduce",
        .example = "--json",
        .operands = none,
        .options = only(running, {"json", "device", "comm", "timeout"})},
       launch_tool<diagnose>},
      {{.name = "completion",
        .summary = "A script that completes commands and options in bash",
        .example = "> shardrun.bash && source shardrun.bash",
        .operands = none},
       [](const Step&, const Given&) { return Launch::printing(completion_script()); }}};
  for (const Command& operation : std::views::reverse(operations()))
    all.insert(all.begin(), {operation, launch_operation});
  return all;
}

}  // namespace

const std::vector<ProgramCommand>& commands() {
  static const std::vector<ProgramCommand> all = make_commands();
  return all;
}

}  // namespace shardrun::cli
