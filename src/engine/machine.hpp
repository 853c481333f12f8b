// Chooses the device, the way to combine and the limits of each step. It starts only what a step needs, and only once.
#pragma once

#include <thread>

#include "comm/placement.hpp"
#include "engine/executor.hpp"

namespace shardrun {

enum class DeviceChoice : std::uint8_t { automatic, gpu, cpu };
enum class CommChoice : std::uint8_t { automatic, nccl, mpi };

// No setting changes a result. A zero asks for the default.
struct Settings {
  DeviceChoice device = DeviceChoice::automatic;
  CommChoice comm = CommChoice::automatic;
  Index memory = 0;
  Index gpu_memory = 0;
  Index threads = 0;

  bool operator==(const Settings&) const = default;
};

inline constexpr Index least_memory = Index{16} << 20;

// It leaves a fifth of what there is for libraries and for other programs.
constexpr Index default_limit(Index bytes) { return std::max(least_memory, bytes / 5 * 4); }

// The constructor is a collective call, and so is every function that may start a GPU.
class Machine {
 public:
  // One that `lasts` serves many short steps, and keeps between them what is slow to get from a GPU.
  explicit Machine(World& world, bool lasts = false);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  World& world() const { return world_; }
  Resident& resident() { return resident_; }
  Progress& progress() { return progress_; }

  Index memory(const Settings& settings) const { return settings.memory > 0 ? settings.memory : memory_; }
  Index threads(const Settings& settings) const { return settings.threads > 0 ? settings.threads : threads_; }

  // Only the first call counts, and only if it comes before the first placement().
  void prefer_gpu(int gpu) {
    if (preferred_gpu_ < 0) preferred_gpu_ = gpu;
  }
  const Placement& placement();
  Collectives& collectives(const Settings& settings, bool on_gpu);
  // Throws if the settings need a GPU that is not there.
  void require_device(const Settings& settings);
  // While CUDA starts, the first rows of `input` are read, unless it is null or some rows are resident already.
  std::unique_ptr<Executor> start(const Settings& settings, const Workload& workload, Seconds& seconds,
                                  const Input* input = nullptr);
  // Takes back an executor whose work has ended well.
  void finish(std::unique_ptr<Executor> executor, const Workload& workload);

 private:
  bool gpu_may_pay(const Settings& settings, double cpu_seconds) const;
  bool wants_gpu(const Settings& settings, double core_seconds);
  std::jthread read_ahead(const Settings& settings, const Workload& workload, const Input& input, Index& bytes_read);
  bool gets_gpu(const Settings& settings);
  bool has_a_gpu_a_rank();
  std::string obstacle_to_nccl();
  Index gpu_share(const Workload& workload);

  World& world_;
  bool lasts_;
  Index memory_;
  Index threads_;
  Progress progress_;
  Resident resident_;
  int preferred_gpu_ = -1;
  std::optional<Placement> placement_;
  std::optional<bool> lists_a_gpu_a_rank_;
  std::optional<bool> chooses_nccl_;  // under --comm auto
  std::unique_ptr<Collectives> mpi_;
  std::unique_ptr<Collectives> nccl_;
  std::unique_ptr<Executor> idle_;
  Buffer pinned_;
  Index free_gpu_bytes_ = 0;
  double free_gpu_bytes_expire_ = 0;
  bool has_started_gpu_ = false;
  bool has_told_of_failed_gpu_ = false;
};

}  // namespace shardrun
