#include "run/machine.hpp"

#include "run/host.hpp"

namespace shardrun {
namespace {

// About what it takes to start CUDA and fill the first buffers.
constexpr double gpu_start_seconds = 0.4;

// A default limit leaves a fifth for libraries and for other programs.
Index with_headroom(Index bytes) { return std::max(least_memory, bytes / 5 * 4); }

}  // namespace

Machine::Machine(World& world, const Settings& settings, Seconds& seconds)
    : world_(world), settings_(settings), seconds_(seconds) {
  const int neighbours = static_cast<int>(world.neighbours().size());
  memory_ =
      world.combined(settings.memory > 0 ? settings.memory : with_headroom(usable_memory(neighbours)), Combine::min);
  threads_ = world.combined(settings.threads > 0 ? settings.threads : usable_cores(world), Combine::min);
}

Placement Machine::choose_gpu(double core_seconds) {
  const bool required = settings_.device == DeviceChoice::gpu || settings_.comm == CommChoice::nccl;
  const bool pays = core_seconds / static_cast<double>(threads_ * world_.size()) > gpu_start_seconds;
  if (settings_.device == DeviceChoice::cpu || !(required || pays || world_.size() > 1)) return {};
  Placement placement = place_on_gpus(world_);
  if (required && !placement.has_gpu()) {
    throw bad_input("{} needs a GPU, but {}", settings_.device == DeviceChoice::gpu ? "--device gpu" : "--comm nccl",
                    placement.why_none);
  }
  return required || pays || placement.all_distinct ? placement : Placement{};
}

Index Machine::bytes_read() {
  Index bytes = 0;
  for (const Worker& worker : team_->workers()) bytes += worker.bytes_read;
  return bytes;
}

Team& Machine::start(Results& results, const Workload& workload) {
  const Timed timed(seconds_.start);
  const Placement placement = choose_gpu(workload.core_seconds);
  on_gpu_ = placement.has_gpu();

  const bool may_choose = on_gpu_ && world_.size() > 1 && settings_.comm == CommChoice::automatic;
  if (may_choose && !placement.all_distinct) world_.say("ranks share a GPU, so they combine through MPI");
  const bool nccl = settings_.comm == CommChoice::nccl || (may_choose && placement.all_distinct);
  collectives_ = nccl ? make_nccl_collectives(world_, placement.gpu) : make_mpi_collectives(world_);

  Index device_bytes = memory_;
  if (on_gpu_) {
    const Index share = with_headroom(free_gpu_bytes(placement.gpu) / placement.sharers);
    device_bytes =
        world_.combined(settings_.gpu_memory > 0 ? std::min(settings_.gpu_memory, share / 4 * 5) : share, Combine::min);
  }
  const Budget budget = Budget::of(threads_, memory_, device_bytes, on_gpu_, workload);
  return team_.emplace(world_, *collectives_, results, seconds_, budget, placement.gpu);
}

}  // namespace shardrun
