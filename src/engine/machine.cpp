#include "engine/machine.hpp"

#include "engine/host.hpp"
#include "kernels/gpu_pool.hpp"

namespace shardrun {
namespace {

// About what it takes to start CUDA and fill the first buffers.
constexpr double gpu_start_seconds = 0.25;
// More than a disk delivers, or a host inflates, in that time.
constexpr Index most_read_ahead = Index{2} << 30;

bool requires_gpu(const Settings& settings) {
  return settings.device == DeviceChoice::gpu || settings.comm == CommChoice::nccl;
}

}  // namespace

Machine::Machine(World& world, bool lasts)
    : world_(world),
      lasts_(lasts),
      memory_(world.combined(default_limit(usable_memory(static_cast<int>(world.neighbours().size()))), Combine::min)),
      threads_(world.combined(usable_cores(world), Combine::min)),
      progress_(world.is_root() ? &world.hooks() : nullptr),
      mpi_(make_mpi_collectives(world)) {}

Machine::~Machine() {
  if (!lasts_ || !has_started_gpu_) return;
  idle_.reset();
  trim_gpu_pool(placement().gpu);
}

const Placement& Machine::placement() {
  return placement_ ? *placement_ : placement_.emplace(place_on_gpus(world_, preferred_gpu_));
}

void Machine::require_device(const Settings& settings) {
  if (requires_gpu(settings) && !placement().has_gpu()) {
    throw bad_input("{} needs a GPU, but {}", settings.device == DeviceChoice::gpu ? "--device gpu" : "--comm nccl",
                    placement().why_none);
  }
}

bool Machine::gpu_may_pay(const Settings& settings, double cpu_seconds) const {
  return settings.device != DeviceChoice::cpu &&
         cpu_seconds > (has_started_gpu_ ? gpu_start_seconds / 5 : gpu_start_seconds);
}

bool Machine::wants_gpu(const Settings& settings, double core_seconds) {
  return requires_gpu(settings) ||
         gpu_may_pay(settings, core_seconds / static_cast<double>(threads(settings) * world_.size())) ||
         (settings.device != DeviceChoice::cpu && world_.size() > 1 && has_a_gpu_a_rank());
}

bool Machine::gets_gpu(const Settings& settings) {
  require_device(settings);
  if (placement().lacks_working_gpu && !std::exchange(has_told_of_failed_gpu_, true))
    world_.say(fmt::format("staying on the CPU: {}", placement().why_none));
  return placement().has_gpu();
}

bool Machine::has_a_gpu_a_rank() {
  if (!lists_a_gpu_a_rank_) lists_a_gpu_a_rank_ = lists_a_gpu_a_rank(world_);
  return *lists_a_gpu_a_rank_;
}

// Why NCCL cannot be used, or an empty text. Every rank gets the same answer.
std::string Machine::obstacle_to_nccl() {
  if (!placement().all_distinct) return "ranks share a GPU";
  if (!placement().peers_are_visible) return "ranks cannot see each other's GPUs";
  for (const std::string& cause : world_.gather_texts(why_no_nccl())) {
    if (!cause.empty()) return cause;
  }
  return "";
}

std::jthread Machine::read_ahead(const Settings& settings, const Workload& workload, const Input& input,
                                 Index& bytes_read) {
  const Index shard_bytes = ceil_div(input.rows(), world_.size()) * input.columns() * size_of(input.type());
  resident_.reserve(std::min({shard_bytes, memory(settings) / 16, most_read_ahead}));
  // One thread keeps a disk busy, and more would only slow CUDA down.
  const Budget budget = Budget::of(input.is_chunked() ? threads(settings) : 1, memory(settings), 0, workload);
  return std::jthread([this, budget, &input, &bytes_read](const std::stop_token& stop) {
    Seconds hidden;
    Progress silent;
    Executor executor({world_, *mpi_, silent, resident_}, hidden, budget);
    resident_.load_ahead(executor, input, [&] { return stop.stop_requested(); });
    bytes_read = executor.take_bytes_read();
  });
}

Collectives& Machine::collectives(const Settings& settings, bool on_gpu) {
  const bool may_choose = on_gpu && world_.size() > 1 && settings.comm == CommChoice::automatic;
  if (may_choose && !chooses_nccl_) {
    const std::string obstacle = obstacle_to_nccl();
    chooses_nccl_ = obstacle.empty();
    if (!obstacle.empty())
      world_.say(
          fmt::format("{}, so {} combine through MPI", obstacle, obstacle.starts_with("ranks") ? "they" : "ranks"));
  }
  if (settings.comm != CommChoice::nccl && !(may_choose && *chooses_nccl_)) return *mpi_;
  if (!nccl_) nccl_ = make_nccl_collectives(world_, placement().gpu);
  return *nccl_;
}

// Asking the driver takes as long as a pass over a large array, which needs little memory.
Index Machine::gpu_share(const Workload& workload) {
  if (!workload.needs_one_worker() || now() > free_gpu_bytes_expire_) {
    free_gpu_bytes_ = free_gpu_bytes(placement().gpu);
    free_gpu_bytes_expire_ = now() + 1;
  }
  return default_limit(free_gpu_bytes_ / placement().sharers);
}

std::unique_ptr<Executor> Machine::start(const Settings& settings, const Workload& workload, Seconds& seconds,
                                         const Input* input) {
  const Timed timed(seconds.start);
  Index bytes_read = 0;
  std::jthread reader;
  const bool is_gpu_wanted = wants_gpu(settings, workload.core_seconds);
  const bool starts_cuda = is_gpu_wanted && !has_started_gpu_;
  if (starts_cuda && input != nullptr && !input->is_in_memory() && resident_.bytes() == 0)
    reader = read_ahead(settings, workload, *input, bytes_read);

  const bool on_gpu = is_gpu_wanted && gets_gpu(settings);
  Collectives& combining = collectives(settings, on_gpu);
  Index gpu_bytes = 0;
  if (on_gpu) {
    const Index share = gpu_share(workload);
    gpu_bytes =
        world_.combined(settings.gpu_memory > 0 ? std::min(settings.gpu_memory, share / 4 * 5) : share, Combine::min);
    has_started_gpu_ = true;
  }
  // Ranks must have the same budget, so each counts the room that it reserved, however much it has read.
  const Budget budget = Budget::of(threads(settings), memory(settings), gpu_bytes, workload, resident_.bytes());
  if (on_gpu && idle_ && workload.needs_one_worker() && idle_->try_reuse(combining, seconds, budget))
    return std::move(idle_);
  Surroundings around{world_, combining, progress_, resident_};
  if (!on_gpu && world_.size() == 1)
    around.gpu_would_win = [this, settings](double cpu_seconds) {
      return gpu_may_pay(settings, cpu_seconds) && placement().has_gpu();
    };
  DeviceUse device;
  if (on_gpu) device = {.gpu = placement().gpu, .is_pooled = lasts_};
  if (on_gpu && !workload.needs_one_worker()) device.pinned = std::move(pinned_);
  auto executor = std::make_unique<Executor>(around, seconds, budget, std::move(device));
  reader = {};
  executor->lead().bytes_read = bytes_read;
  return executor;
}

// An executor of one worker has no threads, which a fork would lose.
void Machine::finish(std::unique_ptr<Executor> executor, const Workload& workload) {
  constexpr Index most_kept_bytes = Index{8} << 20;  // of a buffer; the pool keeps larger ones
  if (!lasts_ || !executor->on_gpu()) return;
  if (workload.needs_one_worker()) {
    executor->release(most_kept_bytes);
    idle_ = std::move(executor);
  } else {
    executor->release();
    pinned_ = std::move(*executor).take_pinned();
  }
}

}  // namespace shardrun
