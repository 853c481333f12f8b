// A task is a step that is being run: it takes the step from opening its inputs to publishing its output.
#pragma once

#include "ops/common/operation.hpp"

namespace shardrun {

// Every method that is not const is a collective call.
class Task {
 public:
  // Tasks that run together share a `cache`.
  Task(const Step& step, Machine& machine, std::shared_ptr<ChunkCache> cache = {}, Awaited awaited = {});

  // Opens and checks the inputs, and writes nothing.
  void prepare();
  const Step& step() const { return step_; }
  const Context& context() const { return context_; }
  const Computation& computation() const { return computation_; }
  const std::vector<DatasetSpec>& datasets() const { return results_.datasets(); }
  // A fingerprint of the inputs as they are now and of the options that shape the result. A checkpoint or an earlier
  // output is used only if it has the same recipe.
  const std::string& recipe() const { return recipe_; }
  std::filesystem::path checkpoint_path() const { return checkpoint_path(request_); }

  // Claims the output, and resumes from a checkpoint if there is one.
  void begin(bool may_replace);
  // Computes all that is left, with an executor of its own.
  void compute();
  // Steps that share a read make one executor, and each calls advance() on it for every window of rows.
  std::unique_ptr<Executor> start_executor() { return machine_.start(step_.settings, workload(), seconds_); }
  std::unique_ptr<Executor> start_cpu_executor();
  // Runs `work`, and charges the executor's time and bytes read to this task.
  void with(Executor& executor, const std::function<void()>& work);
  // Computes what is not done yet, as far as the horizon.
  void advance(Executor& executor, Horizon horizon = {});
  // Writes a checkpoint after a request to stop, and returns its name.
  std::string save_to_stop() { return journal_.save_to_stop(); }
  // Under --verify, computes again on the CPU and compares. Call it once the executor is gone.
  void verify();
  // Publishes the output, and returns the report. The time counts from `began`, by now(), or else from this task's
  // construction.
  Json finish(std::optional<double> began, Attributes attributes = {});

 private:
  std::filesystem::path checkpoint_path(const std::string& request) const;
  void refuse_former_checkpoint() const;
  bool lies_on_gpu() const;
  Workload workload(bool may_use_gpu = true) const;
  std::unique_ptr<Executor> start_gpu_executor_if_possible();

  const Step& step_;
  Machine& machine_;
  double made_ = now();
  Traffic earlier_traffic_ = machine_.world().traffic();
  Seconds seconds_;
  Results results_;
  Context context_;
  Computation computation_;
  std::string request_;  // the command, and the options that shape the result
  std::string recipe_;
  Journal journal_;
  Json report_;
};

// Runs a step from start to finish, and returns its JSON report. For `began`, see Task::finish().
Json run_step(const Step& step, Machine& machine, std::optional<double> began = {});

// Runs `work`. If it is asked to stop, every task that has begun writes its checkpoint.
void saving_on_stop(World& world, std::span<Task* const> tasks, const std::function<void()>& work);

}  // namespace shardrun
