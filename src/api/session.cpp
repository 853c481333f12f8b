#include "shardrun/session.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <clocale>
#include <ranges>

#include "api/arrays.hpp"
#include "api/callers_gpu.hpp"
#include "api/errors.hpp"
#include "api/kmeans_model.hpp"
#include "api/result_files.hpp"
#include "kernels/gpu_pool.hpp"
#include "ops/common/task.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

// The public enumeration repeats the inner one, so that the public headers stand alone.
static_assert(static_cast<DeviceChoice>(Device::gpu) == DeviceChoice::gpu);

// While it lives, the thread computes and reads numbers as the program does. A caller may have chosen another rounding
// mode, traps, a decimal comma or, by linking with -ffast-math, flushing of subnormals. New threads inherit the modes.
class DefaultNumerics {
 public:
  DefaultNumerics() {
    static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    callers_locale_ = uselocale(c_locale);
    std::fegetenv(&callers_modes_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultNumerics(const DefaultNumerics&) = delete;
  DefaultNumerics& operator=(const DefaultNumerics&) = delete;
  ~DefaultNumerics() {
    std::fesetenv(&callers_modes_);
    uselocale(callers_locale_);
  }

 private:
  locale_t callers_locale_ = nullptr;
  std::fenv_t callers_modes_{};
};

// Runs collective work. If it fails on any rank, all throw the same error, and the world can be used again.
template <class Work>
auto agreeing_on_errors(World& world, Work work) {
  try {
    auto result = work();
    world.agree();
    return result;
  } catch (...) {
    throw_to_caller(world.recover(current_error()));
  }
}

Hooks hooks_of(const SessionOptions& options) {
  Hooks hooks;
  if (options.log) hooks.log = options.log;
  if (options.should_stop) hooks.should_stop = options.should_stop;
  if (options.progress) {
    hooks.show_progress = [show = options.progress](const ProgressLine& line) {
      show(fmt::format("{}: {}", line.title, line.figures), line.fraction);
    };
  }
  return hooks;
}

Settings settings_of(const SessionOptions& options) {
  for (const Index bytes : {options.memory, options.gpu_memory}) {
    if (bytes != 0 && bytes < least_memory)
      throw bad_input("a session's memory limit must be at least {} bytes, not {}", least_memory, bytes);
  }
  if (options.threads < 0) throw bad_input("a session cannot have {} threads", options.threads);
  if (std::string why_none; options.gpu && (*options.gpu < 0 || *options.gpu >= count_gpus(why_none)))
    throw bad_input("there is no GPU {}{}{}", *options.gpu, why_none.empty() ? "" : ": ", why_none);
  return {.device = static_cast<DeviceChoice>(options.device),
          .memory = options.memory,
          .gpu_memory = options.gpu_memory,
          .threads = options.threads};
}

int gpu_of_rows(const std::vector<Operand>& inputs) {
  const auto* first = inputs.empty() ? nullptr : std::get_if<ArrayView>(&inputs.front());
  return first != nullptr ? first->gpu : on_host;
}

// Each array gets a name, which takes the place of an INPUT's text and appears in messages.
Step step_of(std::string_view operation, const std::vector<Operand>& inputs, const Arguments& options,
             const CallOptions& call) {
  std::map<std::string, CallerArray> arrays;
  std::shared_ptr<const kmeans::StoredModel> model;
  const auto text_for = [&](const Operand& operand, const std::string& name) {
    if (const auto* text = std::get_if<std::string>(&operand)) return *text;
    const auto* given_model = std::get_if<KmeansModel>(&operand);
    if (given_model != nullptr && name != "<model>")
      throw bad_input("{} must be an array or an INPUT, not a model", name);
    const auto* form = given_model != nullptr ? &given_model->state().beside(gpu_of_rows(inputs)) : nullptr;
    if (form != nullptr) model = form->model;
    const ArrayView& view = form != nullptr ? form->centroids : std::get<ArrayView>(operand);
    arrays.emplace(name, caller_array(name, view));
    return name;
  };
  std::vector<std::string> texts(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    texts[i] = text_for(inputs[i], inputs.size() == 1 ? "<array>" : fmt::format("<array {}>", i + 1));
  for (const std::string& text : texts) {
    const auto input = arrays.find(text);
    if (input == arrays.end()) continue;
    for (const CallerAuxiliary& auxiliary : input->second.auxiliaries)
      arrays.emplace(text_of_auxiliary(auxiliary.name), input->second.array_of(auxiliary));
  }
  Given given;
  for (const auto& [name, value] : options) given[name] = text_for(value, fmt::format("<{}>", name));
  if (arrays.contains("<output>")) throw bad_input("--output takes the name of a file, not an array");

  Step step = make_step(operation_named(operation), texts, std::move(given));
  step.arrays = std::move(arrays);
  step.model = std::move(model);
  step.reports = call.reports;
  step.keeps_attributes = call.keeps_attributes;
  return step;
}

// The one GPU that holds some of the step's arrays, if any.
int gpu_holding_arrays(const Step& step) {
  int gpu = on_host;
  for (const auto& [name, array] : step.arrays) {
    if (array.values.gpu < 0) continue;
    if (gpu >= 0 && array.values.gpu != gpu)
      throw bad_input("{} is on GPU {}, but another array is on GPU {}", name, array.values.gpu, gpu);
    gpu = array.values.gpu;
  }
  return gpu;
}

}  // namespace

// All that a session holds in one process.
class SessionRunner {
 public:
  explicit SessionRunner(const SessionOptions& options)
      : world_(options.communicator, hooks_of(options)),
        stream_(options.stream),
        results_on_gpu_(options.results_on_gpu),
        settings_(agreeing_on_errors(world_, [&] { return settings_of(options); })),
        machine_(world_, true) {
    if (options.gpu) machine_.prefer_gpu(*options.gpu);
  }

  const World& world() const { return world_; }
  bool is_of_this_process() const { return process_ == getpid(); }

  // Runs the work of one call with the machine.
  template <class Work>
  Result call(Work work) {
    const std::scoped_lock held(mutex_);
    const CallersGpu restored;
    const DefaultNumerics numerics;
    machine_.resident().reserve(0);  // a call that failed may have left rows there, of a file that has changed since
    return agreeing_on_errors(world_, [&] { return work(machine_); });
  }

  // Within call().
  Result run(Step step, bool names_device, std::optional<void*> stream) {
    const int gpu = gpu_holding_arrays(step);
    const bool uses_gpu_memory = gpu >= 0 || results_on_gpu_;
    apply_settings(step.settings, uses_gpu_memory, names_device);
    require_same_on_all_ranks(step, uses_gpu_memory);
    return compute(step, uses_gpu_memory ? start_gpu(gpu, stream.value_or(stream_)) : on_host);
  }

  // Within call().
  void save(const Result& result, const std::string& path, bool may_replace) {
    for (const auto& [name, array] : result.arrays) {
      if (array.gpu != on_host) wait_for_stream(array.gpu, stream_);
    }
    save_result(machine_, result, path, may_replace);
  }

 private:
  // A call's own options come first.
  void apply_settings(Settings& settings, bool uses_gpu_memory, bool names_device) const {
    if (!names_device) settings.device = settings_.device;
    if (settings.device == DeviceChoice::automatic && uses_gpu_memory) settings.device = DeviceChoice::gpu;
    for (const auto limit : {&Settings::memory, &Settings::gpu_memory, &Settings::threads}) {
      if (settings.*limit == 0) settings.*limit = settings_.*limit;
    }
  }

  // Ranks that were asked for different work would wait for each other for ever, or combine values that do not match.
  void require_same_on_all_ranks(const Step& step, bool uses_gpu_memory) {
    if (world_.size() == 1) return;
    const Settings& settings = step.settings;
    const std::string mine = fmt::format(
        "{}", std::tuple(step.command, step.inputs, step.output, step.recorded, step.verify, step.json, uses_gpu_memory,
                         step.reports, step.keeps_attributes, step.checkpoint_every, static_cast<int>(settings.device),
                         static_cast<int>(settings.comm), settings.memory, settings.gpu_memory, settings.threads));
    if (world_.roots_text(mine) != mine) {
      throw bad_input(
          "rank {} was given another operation, other options or limits, or arrays on another kind of device than "
          "rank 0",
          world_.rank());
    }
  }

  // Returns the session's GPU, once the caller's work on it has ended. It must be that of the arrays, if any.
  int start_gpu(int gpu_of_arrays, void* stream) {
    machine_.prefer_gpu(gpu_of_arrays);
    const Placement& placement = machine_.placement();
    const std::string need =
        gpu_of_arrays < 0 ? "results_on_gpu is set" : fmt::format("an array is on GPU {}", gpu_of_arrays);
    if (!placement.has_gpu()) throw bad_input("{}, but {}", need, placement.why_none);
    if (gpu_of_arrays >= 0 && placement.gpu != gpu_of_arrays)
      throw bad_input("{}, but this session computes on GPU {}", need, placement.gpu);
    wait_for_stream(placement.gpu, stream);
    if (!results_queue_) results_queue_ = make_pooled_gpu_backend(placement.gpu);
    return placement.gpu;
  }

  Result compute(Step& step, int gpu) {
    std::optional<MemorySink> memory;
    if (step.output.empty()) step.sink = &memory.emplace(world_, gpu < 0 ? nullptr : results_queue_.get());
    const Json report = run_step(step, machine_);
    Result result;
    // Only the root has the figures of every rank, and the shape of an import.
    if (step.reports) result.report = world_.roots_text(text_of(report));
    if (!memory) return result;
    if (step.keeps_attributes) result.attributes = world_.roots_text(attributes_text(memory->attributes()));
    result.arrays = arrays_of(memory->take(), gpu);
    return result;
  }

  pid_t process_ = getpid();
  std::mutex mutex_;
  World world_;
  void* stream_;
  bool results_on_gpu_;
  Settings settings_;
  Machine machine_;
  std::unique_ptr<Backend> results_queue_;  // on the GPU, once a result is to lie there
};

// After a fork, the parent's runner may be locked or in the middle of a call for ever. The child leaves it untouched,
// and makes its own.
class Session::State {
 public:
  explicit State(const SessionOptions& options) : options_(options), runner_(new SessionRunner(options)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    const CallersGpu restored;
    if (runner_.load()->is_of_this_process()) delete runner_;
  }

  const World& world() const { return runner_.load()->world(); }

  SessionRunner& runner() {
    SessionRunner* current = runner_;
    if (current->is_of_this_process()) return *current;
    if (options_.communicator) throw BadInput("a session with a communicator cannot be used after a fork");
    auto own = as_callers_error([&] { return std::make_unique<SessionRunner>(options_); });
    return runner_.compare_exchange_strong(current, own.get()) ? *own.release() : *current;
  }

 private:
  SessionOptions options_;
  std::atomic<SessionRunner*> runner_;
};

Session::Session(const SessionOptions& options)
    : state_(as_callers_error([&] { return std::make_unique<State>(options); })) {}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

int Session::rank() const { return state_->world().rank(); }
int Session::ranks() const { return state_->world().size(); }

Result Session::run(std::string_view operation, const std::vector<Operand>& inputs, const Arguments& options,
                    const CallOptions& call) {
  SessionRunner& runner = state_->runner();
  return runner.call([&](Machine&) {
    return runner.run(step_of(operation, inputs, options, call), options.contains("device"), call.stream);
  });
}

void Session::save(const Result& result, const std::string& path, bool may_replace) {
  SessionRunner& runner = state_->runner();
  runner.call([&](Machine&) {
    runner.save(result, path, may_replace);
    return Result{};
  });
}

Result Session::load(const std::string& path) {
  return state_->runner().call([&](Machine& machine) { return load_result(machine, path); });
}

const Array& Result::operator[](const std::string& name) const {
  if (const auto found = arrays.find(name); found != arrays.end()) return found->second;
  throw BadInput(
      fmt::format("the result has no array '{}'; it has: {}", name, fmt::join(std::views::keys(arrays), ", ")));
}

}  // namespace shardrun
