#include "core/text.hpp"
#include "job/sharing.hpp"
#include "ops/common/task.hpp"

namespace shardrun {
namespace {

using namespace job;

class Runner {
 public:
  Runner(const Job& job, World& world, double began, const Print& print)
      : job_(job),
        world_(world),
        machine_(world),
        began_(began),
        print_(print),
        checker_(job, machine_),
        checked_(checker_.checked()),
        is_done_(checker_.is_done()),
        reports_(job.steps.size()) {}

  Json run() {
    for (std::size_t i = 0; i < checked_.size(); ++i) {
      if (checked_[i].found != Found::up_to_date) at_step(i, [&] { machine_.require_device(step(i).settings); });
    }
    for (std::size_t i = 0; i < checked_.size(); ++i) {
      if (is_done_[i]) continue;
      if (!checked_[i].is_known) checker_.check_again(i);
      at_step(i, [&] { run_from(i); });
    }
    return {{"steps", reports_}};
  }

 private:
  // A step that has its inputs open and its output claimed.
  struct Begun {
    std::size_t number;
    std::unique_ptr<Task> task;
  };

  const Step& step(std::size_t number) const { return job_.steps[number].step; }

  // Puts the line of the step at work before an error.
  void at_step(std::size_t number, const std::function<void()>& work) {
    at_ = number;
    try {
      work();
      world_.agree();
    } catch (...) {
      const Error error = world_.fail(current_error());
      throw Error(error.code(), locate(job_, {job_.steps[at_].line, error.what()}));
    }
  }

  void run_from(std::size_t number) {
    world_.throw_if_stopped();
    world_.agree();
    std::vector<Begun> group;
    begin_unless_up_to_date(number, {}, group);
    if (group.empty()) return;

    // A file may have grown since the check.
    for (std::size_t i = 0; i < checked_[number].inputs.size(); ++i) {
      const Input& input = group.front().task->context().inputs()[i];
      checked_[number].inputs[i].shape = input.shape();
      checked_[number].inputs[i].type = input.type();
    }
    Resident& resident = machine_.resident();
    const Index memory = machine_.memory(step(number).settings);
    if (!is_still_read(resident_key_) || resident.bytes() > Resident::most_bytes(memory)) drop_resident();
    const bool is_held = resident.bytes() > 0 && checked_[number].will_read(resident_key_);
    const Sharing sharing = is_held ? Sharing{} : plan_sharing(job_, checked_, is_done_, number, world_.size(), memory);
    if (sharing.way != Sharing::Way::none) {
      resident.reserve(sharing.rank_bytes);
      resident_key_ = checked_[number].inputs[sharing.input].key;
    }
    if (sharing.way == Sharing::Way::windows) {
      const auto cache = group.front().task->context().cache();
      for (const std::size_t other : sharing.others) begin_unless_up_to_date(other, cache, group);
    }

    std::vector<Task*> tasks(group.size());
    std::ranges::transform(group, tasks.begin(), [](const Begun& begun) { return begun.task.get(); });
    saving_on_stop(world_, tasks, [&] {
      compute(group, sharing);
      for (const Begun& begun : group) task_at(begun).verify();
    });
    const auto began = std::exchange(began_, {});
    for (const Begun& begun : group) {
      Task& task = task_at(begun);
      report(begun.number, task.finish(began, signature_of(job_, task.step(), task.recipe())));
    }
  }

  void begin_unless_up_to_date(std::size_t number, const std::shared_ptr<ChunkCache>& cache,
                               std::vector<Begun>& group) {
    at_ = number;
    auto task = std::make_unique<Task>(step(number), machine_, cache);
    task->prepare();
    const Found found = look_at_output(world_, job_, *task);
    if (found == Found::up_to_date) return report(number, skipped(*task));
    task->begin(require_ownership(step(number), found));
    group.push_back({number, std::move(task)});
  }

  void compute(const std::vector<Begun>& group, const Sharing& sharing) {
    Task& first = task_at(group.front());
    if (sharing.way == Sharing::Way::none) return first.compute();
    const Input& input = first.context().inputs()[sharing.input];
    const Range rows{0, input.rows()};
    if (sharing.way == Sharing::Way::resident) {
      {
        const auto readers = first.start_cpu_executor();
        first.with(*readers, [&] { machine_.resident().load(*readers, input, rows); });
      }
      return first.compute();
    }

    const auto executor = first.start_executor();
    const auto bytes_of = [&](Index count) {
      return static_cast<double>(count * input.columns() * size_of(input.type()));
    };
    std::optional<Progress::Stage> stage;
    for (Index i = 0; i < rows.pieces(sharing.window_rows); ++i) {
      const Range window = rows.piece(i, sharing.window_rows);
      bool is_loaded = false;
      // After a checkpoint, the first windows hold no work and are not read.
      const auto load = [&] {
        if (std::exchange(is_loaded, true)) return;
        if (!stage) stage.emplace(machine_.progress(), "sharing a read", bytes_of(rows.size()), bytes_of(window.begin));
        machine_.resident().load(*executor, input, window);
      };
      for (const Begun& begun : group) {
        task_at(begun).advance(*executor, {window.end == rows.end ? no_index : window.end, load});
        executor->release();
      }
      if (stage) stage->add(bytes_of(window.size()));
    }
    drop_resident();
  }

  Task& task_at(const Begun& begun) {
    at_ = begun.number;
    return *begun.task;
  }

  bool is_still_read(const std::string& key) const {
    for (std::size_t i = 0; i < checked_.size(); ++i) {
      if (!is_done_[i] && checked_[i].will_read(key)) return true;
    }
    return false;
  }

  void drop_resident() { machine_.resident().reserve(0); }

  Json skipped(const Task& task) const {
    if (task.step().verify)
      world_.say(
          fmt::format("{} is up to date, so this run did not verify it; delete it to compute and verify it again",
                      task.step().output));
    Json report{{"op", task.step().command}, {"skipped", true}};
    if (!world_.is_root()) return report;
    report["result"] = task.computation().recall(read_attributes(task.step().output));
    task.computation().annotate(report);
    return report;
  }

  // Text goes out as each step ends, so that a later failure does not take it along.
  void report(std::size_t number, Json report) {
    const Step& done = step(number);
    if (!done.output.empty()) report["output"] = done.output;
    if (!job_.json && world_.is_root()) {
      print_(fmt::format("{}[{}/{}] {}{}\n{}", has_printed_ ? "\n" : "", number + 1, checked_.size(), title_of(done),
                         report.contains("skipped") ? ": up to date" : "", summary_of(done, report)));
      has_printed_ = true;
    }
    reports_[number] = std::move(report);
    checker_.note_done(number);
  }

  const Job& job_;
  World& world_;
  Machine machine_;
  std::optional<double> began_;  // until the first step that runs has been charged with the start
  const Print& print_;
  Checker checker_;
  std::vector<Checked>& checked_;
  const std::vector<bool>& is_done_;
  std::vector<Json> reports_;
  std::string resident_key_;  // as the check knows it
  std::size_t at_ = 0;
  bool has_printed_ = false;
};

}  // namespace

std::string run_job(const Job& job, World& world, double began, const Print& print) {
  const Json report = Runner(job, world, began, print).run();
  return job.json ? text_of(report) + "\n" : "";
}

}  // namespace shardrun
