#include "ops/common/task.hpp"

#include <fmt/ranges.h>

#include "ops/common/axis_recipe.hpp"
#include "ops/common/input_summary.hpp"
#include "ops/common/rank_figures.hpp"
#include "report/origin.hpp"

namespace shardrun {
namespace {

std::string describe_request(const Step& step, const std::optional<AxisSet>& axes) {
  auto identity = step.identity;
  if (axes) identity["axis"] = axis_identity(step, *axes);
  if (axes && identity["axis"].empty()) identity.erase("axis");
  std::string text = step.command;
  for (const auto& [name, value] : identity) text += fmt::format("\n{}={}", name, value);
  return text;
}

// Of an array on a GPU. A tile that kernels take as it lies is as large as exact sums allow, and one that may need a
// buffer is just large enough to hide its launches. Every rank must get the same answer.
Index resident_tile_bytes(const Input& input) {
  const bool needs_buffer = input.type() != kernel_type(input.type()) || !input.shard_bounds().empty() ||
                            input.in_place(Region::flat({0, count_of(input.shape())})).data == nullptr;
  return size_of(input.type()) * (needs_buffer ? Index{1} << 25 : additions_between_carries);
}

}  // namespace

Task::Task(const Step& step, Machine& machine, std::shared_ptr<ChunkCache> cache, Awaited awaited)
    : step_(step),
      machine_(machine),
      results_(machine.world(), seconds_, step.output, step.sink),
      context_(step, machine, results_, std::move(cache), std::move(awaited)),
      report_{{"op", step.command}, {"ranks", machine.world().size()},
              {"device", ""},       {"comm", ""},
              {"result", nullptr},  {"bytes_read", 0}} {}

void Task::prepare() {
  if (step_.output.ends_with(".checkpoint") || step_.output.ends_with(".checkpoint.old"))
    throw bad_input("the output {} has a name that is kept for checkpoints", step_.output);
  computation_ = step_.operation->prepare(context_);
  if (const Input* sharded = context_.sharded_input()) results_.shard_bounds = sharded->shard_bounds();
  request_ = describe_request(step_, computation_.axes);
  if (step_.sink == nullptr) recipe_ = context_.fingerprint(request_, computation_.choice);
  if (computation_.axes && is_second_of_many(step_, *computation_.axes)) refuse_former_checkpoint();
}

void Task::refuse_former_checkpoint() const {
  if (!step_.has_checkpoints() || !machine_.world().is_root()) return;
  AxisSet former(computation_.axes->size(), true);
  former.front() = false;
  const std::string request = describe_request(step_, former);
  const auto path = checkpoint_path(request);
  if (is_taken(path) && Journal::holds(path, context_.fingerprint(request, computation_.choice)))
    throw begun_with_former_axis(path);
}

std::filesystem::path Task::checkpoint_path(const std::string& request) const {
  if (!step_.output.empty()) return beside(step_.output, "", ".checkpoint");
  return fmt::format("shardrun-{:.8}.checkpoint",
                     digest_of(fmt::format("{}\n{}", request, fmt::join(step_.inputs, "\n"))));
}

// Small inputs, such as weights by latitude, may come from the host.
bool Task::lies_on_gpu() const {
  const auto is_there = [](const Input& input) {
    return input.sources().size() == 1 && input.sources().front()->hints().lies_on_gpu;
  };
  const auto& inputs = context_.inputs();
  return step_.sink != nullptr && step_.settings.device == DeviceChoice::gpu && !inputs.empty() &&
         is_there(inputs.front()) && std::ranges::all_of(inputs, [&](const Input& input) {
           return is_there(input) || count_of(input.shape()) <= count_of(inputs.front().shape()) / 16;
         });
}

Workload Task::workload(bool may_use_gpu) const {
  Workload workload = computation_.workload;
  workload.least_tile_bytes = std::max(workload.least_tile_bytes, context_.least_tile_bytes());
  if (!context_.inputs().empty()) workload.most_tile_bytes = context_.inputs().front().most_tile_bytes();
  workload.lies_on_gpu = may_use_gpu && lies_on_gpu();
  if (workload.needs_one_worker())
    workload.least_tile_bytes = std::max(workload.least_tile_bytes, resident_tile_bytes(context_.inputs().front()));
  return workload;
}

void Task::begin(bool may_replace) {
  results_.claim(may_replace, machine_.threads(step_.settings));
  // Files may have something to tell the log.
  const auto is_array = [&](const std::string& text) { return step_.arrays.contains(text); };
  if (step_.reports || !std::ranges::all_of(step_.inputs, is_array)) summarize_inputs(context_, report_);
  if (step_.has_checkpoints())
    journal_ = Journal(machine_.world(), results_, checkpoint_path(), recipe_, step_.checkpoint_every);
  journal_.check_inputs = [this] { context_.for_each_file(&InputFile::require_unchanged); };
  if (!journal_.resume()) results_.lay_out();
}

// If the GPU is full or taken, the CPU finishes the work.
std::unique_ptr<Executor> Task::start_gpu_executor_if_possible() {
  Settings on_gpu = step_.settings;
  on_gpu.device = DeviceChoice::gpu;
  try {
    return machine_.start(on_gpu, workload(), seconds_);
  } catch (const std::runtime_error& cause) {
    machine_.world().say(fmt::format("staying on the CPU: {}", cause.what()));
    return start_cpu_executor();
  }
}

void Task::compute() {
  const Workload work = workload();
  if (work.is_for_cpu) {
    machine_.require_device(step_.settings);
    return advance(*start_cpu_executor());
  }
  // The first rows can be read while CUDA starts, but only if the work begins with them.
  const bool starts_at_top =
      !context_.inputs().empty() && !journal_.has_resumed() && !context_.inputs().front().is_column_major();
  const Input* first = starts_at_top ? &context_.inputs().front() : nullptr;
  const bool shares = machine_.resident().bytes() > 0;
  auto executor = machine_.start(step_.settings, work, seconds_, first);
  try {
    advance(*executor);
    machine_.finish(std::move(executor), work);
  } catch (const MoveToGpu&) {
    with(*executor, [] {});
    executor.reset();
    advance(*start_gpu_executor_if_possible());
  }
  if (!shares) machine_.resident().reserve(0);
}

void Task::with(Executor& executor, const std::function<void()>& work) {
  executor.charge_to(seconds_);
  executor.follow_shards_of(context_.sharded_input());
  executor.progress().set_subject(title_of(step_));
  work();
  report_["bytes_read"] = report_["bytes_read"].get<Index>() + executor.take_bytes_read();
}

void Task::advance(Executor& executor, Horizon horizon) {
  journal_.rewind(std::move(horizon));
  with(executor, [&] { report_["result"] = computation_.compute(executor, journal_); });
  report_.update({{"device", executor.on_gpu() ? "gpu" : "cpu"}, {"comm", executor.comm_name()}});
}

std::unique_ptr<Executor> Task::start_cpu_executor() {
  Settings on_cpu = step_.settings;
  on_cpu.device = DeviceChoice::cpu;
  on_cpu.comm = CommChoice::mpi;
  return machine_.start(on_cpu, workload(false), seconds_);
}

void Task::verify() {
  if (!step_.verify) return;
  const auto executor = start_cpu_executor();
  executor->follow_shards_of(context_.sharded_input());
  executor->progress().set_subject("verifying " + step_.command);
  results_.start_verifying();
  Journal from_the_start;
  const Json second = computation_.compute(*executor, from_the_start);
  for (const auto& [key, value] : report_["result"].items()) {
    if (text_of(value) != text_of(second.at(key))) throw failure("--verify: {} differs on the CPU", key);
  }
}

Json Task::finish(std::optional<double> began, Attributes attributes) {
  const bool has_attributes = !step_.output.empty() || step_.keeps_attributes;
  if (!has_attributes && !step_.reports) {
    results_.publish({}, [] {});
    return {};
  }
  if (machine_.world().is_root() && has_attributes) {
    attributes.insert({{"program_version", SHARDRUN_VERSION},
                       {"command", step_.command},
                       {"options", text_of(step_.recorded)},
                       {"result", text_of(report_["result"])},
                       {"operands", step_.inputs},
                       {"linked_files", context_.linked_files()}});
    attributes.merge(report::folder_attributes(results_.folder()));
    if (computation_.axes) attributes["axes"] = numbers_of(*computation_.axes);
    computation_.amend(attributes);
  }
  const double since = began.value_or(made_);
  seconds_.start += made_ - since;
  const RankFigures figures(machine_.world(), seconds_, now() - since, report_["bytes_read"].get<Index>());
  attributes.merge(figures.attributes());
  results_.publish(std::move(attributes), [&] { journal_.discard(); });

  if (machine_.world().is_root()) computation_.annotate(report_);
  if (journal_.has_resumed()) report_["resumed"] = true;
  report_["seconds"] = json_of(seconds_, now() - since);
  if (computation_.reports_stages)
    report_["stages"] = {{"prepare", seconds_.prepare},
                         {"seed", seconds_.seed},
                         {"iterate", seconds_.iterate},
                         {"train", seconds_.train},
                         {"label", seconds_.label}};
  report_["collectives"] = json_of(machine_.world().traffic() - earlier_traffic_);
  report_["by_rank"] = figures.json();
  return std::move(report_);
}

Json run_step(const Step& step, Machine& machine, std::optional<double> began) {
  Task task(step, machine);
  task.prepare();
  task.begin(step.force);
  const auto work = [&] {
    task.compute();
    task.verify();
  };
  step.has_checkpoints() ? saving_on_stop(machine.world(), std::array{&task}, work) : work();
  return task.finish(began);
}

void saving_on_stop(World& world, std::span<Task* const> tasks, const std::function<void()>& work) {
  try {
    work();
    world.agree();  // or a rank could leave before it hears of the stop
  } catch (...) {
    const Error error = world.fail(current_error());
    if (error.code() != Exit::stopped) throw Error(error);
    world.recover(error);
    std::vector<std::string> names;
    for (Task* task : tasks) names.push_back(task->save_to_stop());
    throw Error(Exit::stopped,
                fmt::format("{}; the same command continues from {}", error.what(), fmt::join(names, " and ")));
  }
}

}  // namespace shardrun
