#include "shardrun/session.hpp"

#include <fmt/ranges.h>

#include <cfenv>
#include <clocale>
#include <ranges>

#include "api/callers_gpu.hpp"
#include "engine/memory_sink.hpp"
#include "ops/common/task.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

// The public enumerations repeat the inner ones, so that the public headers stand alone.
static_assert(static_cast<std::size_t>(Dtype::bfloat16) + 1 == type_names.size());
static_assert(static_cast<Type>(Dtype::uint8) == Type::u8 && static_cast<Type>(Dtype::float16) == Type::f16);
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

[[noreturn]] void throw_to_caller(const Error& error) {
  if (error.code() == Exit::bad_input) throw BadInput(error.what());
  throw error;
}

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

CallerArray caller_array(const std::string& name, const ArrayView& view) {
  if (static_cast<std::size_t>(view.dtype) >= type_names.size()) throw bad_input("{} has an unknown type", name);
  CallerArray array{.values = {view.data, static_cast<Type>(view.dtype), view.shape, view.strides, view.gpu},
                    .dimension_names = view.dimension_names,
                    .units = view.units};
  if (view.mask != nullptr) array.mask = {view.mask, Type::u8, view.shape, view.mask_strides, view.gpu};
  return array;
}

// Each array gets a name, which takes the place of an INPUT's text and appears in messages.
Step step_of(std::string_view operation, const std::vector<Operand>& inputs, const Arguments& options) {
  std::map<std::string, CallerArray> arrays;
  const auto text_for = [&](const Operand& operand, const std::string& name) {
    if (const auto* text = std::get_if<std::string>(&operand)) return *text;
    arrays.emplace(name, caller_array(name, std::get<ArrayView>(operand)));
    return name;
  };
  std::vector<std::string> texts(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    texts[i] = text_for(inputs[i], inputs.size() == 1 ? "<array>" : fmt::format("<array {}>", i + 1));
  Given given;
  for (const auto& [name, value] : options) given[name] = text_for(value, fmt::format("<{}>", name));
  if (arrays.contains("<output>")) throw bad_input("--output takes the name of a file, not an array");

  Step step = make_step(operation_named(operation), texts, std::move(given));
  step.arrays = std::move(arrays);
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

Array array_of(ResultShard shard, int gpu) {
  const DatasetSpec& spec = shard.target.spec;
  // Without a current device, freeing would make a context on GPU 0.
  const std::shared_ptr<Buffer> owner(new Buffer(std::move(shard.memory)), [gpu](const Buffer* memory) {
    std::optional<CallersGpu> restored;
    if (gpu >= 0) {
      restored.emplace();
      use_gpu(gpu);
    }
    delete memory;
  });
  Array array{.data = {owner, owner->data()},
              .dtype = static_cast<Dtype>(spec.type),
              .shape = spec.shape,
              .gpu = gpu,
              .first_row = shard.rows.begin,
              .all_rows = rows_of(spec.shape),
              .fill_bits = spec.fill_bits};
  if (!array.shape.empty()) array.shape.front() = shard.rows.size();
  return array;
}

}  // namespace

class Session::State {
 public:
  explicit State(const SessionOptions& options)
      : world_(options.communicator, hooks_of(options)),
        stream_(options.stream),
        results_on_gpu_(options.results_on_gpu),
        settings_(agreeing_on_errors(world_, [&] { return settings_of(options); })),
        machine_(world_) {
    if (options.gpu) machine_.prefer_gpu(*options.gpu);
  }

  const World& world() const { return world_; }

  Result run(std::string_view operation, const std::vector<Operand>& inputs, const Arguments& options) {
    const std::scoped_lock held(mutex_);
    const CallersGpu restored;
    const DefaultNumerics numerics;
    machine_.resident().reserve(0);  // a call that failed may have left rows there, of a file that has changed since
    return agreeing_on_errors(world_, [&] {
      Step step = step_of(operation, inputs, options);
      const int gpu = gpu_holding_arrays(step);
      const bool uses_gpu_memory = gpu >= 0 || results_on_gpu_;
      apply_settings(step.settings, uses_gpu_memory, options.contains("device"));
      require_same_on_all_ranks(step, uses_gpu_memory);
      return compute(step, uses_gpu_memory ? start_gpu(gpu) : on_host);
    });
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
                         step.checkpoint_every, static_cast<int>(settings.device), static_cast<int>(settings.comm),
                         settings.memory, settings.gpu_memory, settings.threads));
    if (world_.roots_text(mine) != mine) {
      throw bad_input(
          "rank {} was given another operation, other options or limits, or arrays on another kind of device than "
          "rank 0",
          world_.rank());
    }
  }

  // Returns the session's GPU, once the caller's work on it has ended. It must be that of the arrays, if any.
  int start_gpu(int gpu_of_arrays) {
    machine_.prefer_gpu(gpu_of_arrays);
    const Placement& placement = machine_.placement();
    const std::string need =
        gpu_of_arrays < 0 ? "results_on_gpu is set" : fmt::format("an array is on GPU {}", gpu_of_arrays);
    if (!placement.has_gpu()) throw bad_input("{}, but {}", need, placement.why_none);
    if (gpu_of_arrays >= 0 && placement.gpu != gpu_of_arrays)
      throw bad_input("{}, but this session computes on GPU {}", need, placement.gpu);
    wait_for_stream(placement.gpu, stream_);
    return placement.gpu;
  }

  Result compute(Step& step, int gpu) {
    std::optional<MemorySink> memory;
    if (step.output.empty()) step.sink = &memory.emplace(world_, gpu);
    // Only the root's report has the figures of every rank, and the shape of an import.
    Result result{.report = world_.roots_text(text_of(run_step(step, machine_)))};
    if (!memory) return result;
    for (ResultShard& shard : memory->take()) {
      const std::string name = shard.target.spec.name;
      result.arrays.emplace(name, array_of(std::move(shard), gpu));
    }
    return result;
  }

  std::mutex mutex_;
  World world_;
  void* stream_;
  bool results_on_gpu_;
  Settings settings_;
  Machine machine_;
};

Session::Session(const SessionOptions& options) try : state_(std::make_unique<State>(options)) {
} catch (...) {
  throw_to_caller(current_error());
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

int Session::rank() const { return state_->world().rank(); }
int Session::ranks() const { return state_->world().size(); }

Result Session::run(std::string_view operation, const std::vector<Operand>& inputs, const Arguments& options) {
  return state_->run(operation, inputs, options);
}

const Array& Result::operator[](const std::string& name) const {
  if (const auto found = arrays.find(name); found != arrays.end()) return found->second;
  throw BadInput(
      fmt::format("the result has no array '{}'; it has: {}", name, fmt::join(std::views::keys(arrays), ", ")));
}

std::string_view version() { return SHARDRUN_VERSION; }

std::vector<std::string> operation_names() {
  std::vector<std::string> names(operations().size());
  std::ranges::transform(operations(), names.begin(), &Operation::name);
  return names;
}

}  // namespace shardrun
