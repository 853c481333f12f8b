// Chooses the device, the way to combine and the limits, and starts only what a command needs.
#pragma once

#include "comm/placement.hpp"
#include "run/team.hpp"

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
};

inline constexpr Index least_memory = Index{16} << 20;

// Its constructor and start() are collective calls.
class Machine {
 public:
  Machine(World& world, const Settings& settings, Seconds& seconds);

  Index memory() const { return memory_; }
  Index threads() const { return threads_; }

  Team& start(Results& results, const Workload& workload);

  std::string_view device_name() const { return on_gpu_ ? "gpu" : "cpu"; }
  Index bytes_read();
  std::string_view comm_name() const { return collectives_->name(); }

 private:
  Placement choose_gpu(double core_seconds);

  World& world_;
  Settings settings_;
  Seconds& seconds_;
  Index memory_;
  Index threads_;
  bool on_gpu_ = false;
  std::unique_ptr<Collectives> collectives_;
  std::optional<Team> team_;
};

}  // namespace shardrun
