#include "comm/placement.hpp"

#include <fnmatch.h>

#include <filesystem>
#include <map>
#include <numeric>
#include <set>

#include "kernels/gpu_probe.hpp"

namespace shardrun {
namespace {

// What each rank on this host sees. A collective call.
std::vector<std::vector<GpuId>> visible_to_neighbours(World& world, const std::vector<int>& gpus) {
  const auto counts = world.gather(static_cast<int>(gpus.size()));
  std::vector<GpuId> mine(std::ranges::max(counts));
  std::ranges::transform(gpus, mine.begin(), gpu_id);
  std::vector<GpuId> all(mine.size() * world.size());
  world.gather(std::as_bytes(std::span(mine)), reinterpret_cast<std::byte*>(all.data()));
  std::vector<std::vector<GpuId>> visible;
  for (const int rank : world.neighbours()) {
    const auto first = all.begin() + rank * std::ssize(mine);
    visible.emplace_back(first, first + counts[rank]);
  }
  return visible;
}

// Device numbers.
std::vector<int> listed_gpus(std::string& why_none) {
  std::vector<int> gpus(count_gpus(why_none));
  std::iota(gpus.begin(), gpus.end(), 0);
  return gpus;
}

// `why_none` applies if `gpus` is empty. A collective call.
Placement place_among(World& world, const std::vector<int>& gpus, const std::string& why_none, int preferred = -1) {
  const Index first_without = world.combined(gpus.empty() ? world.rank() : no_index, Combine::min);
  if (first_without != no_index) {
    const std::string of_other = fmt::format("rank {} on {} has none", first_without, world.host(first_without));
    return {.why_none = gpus.empty() ? why_none : of_other};
  }
  const auto found = std::ranges::find(gpus, preferred);
  const int wish = found == gpus.end() ? -1 : static_cast<int>(found - gpus.begin());
  if (world.size() == 1) return {.gpu = gpus[std::max(wish, 0)], .all_distinct = true, .peers_are_visible = true};

  const auto visible = visible_to_neighbours(world, gpus);
  auto choices = choose_gpus(visible);
  const auto wishes = world.gather(wish);
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (const int theirs = wishes[world.neighbours()[i]]; theirs >= 0) choices[i] = theirs;
  }
  Placement placement{.gpu = gpus[choices[world.local_rank()]]};
  const auto ids = world.gather(gpu_id(placement.gpu));
  placement.sharers = static_cast<int>(std::ranges::count(ids, ids[world.rank()]));
  // Slices of one GPU have their own UUIDs, but NCCL takes them for the same device.
  const bool is_slice = gpu_model(placement.gpu).name.find("MIG") != std::string::npos;
  std::array<std::int64_t, 2> obstacles{is_slice ? 1 : 0, see_each_others_choices(visible, choices) ? 0 : 1};
  world.combine(obstacles, Combine::sum);
  placement.all_distinct = obstacles[0] == 0 && std::set(ids.begin(), ids.end()).size() == ids.size();
  placement.peers_are_visible = obstacles[1] == 0;
  return placement;
}

}  // namespace

std::vector<int> choose_gpus(const std::vector<std::vector<GpuId>>& visible) {
  std::vector<std::size_t> order(visible.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t rank) { return visible[rank].size(); });
  std::map<GpuId, int> users;
  std::vector<int> choices(visible.size());
  for (const std::size_t rank : order) {
    const auto least_used = std::ranges::min_element(visible[rank], {}, [&](const GpuId& id) { return users[id]; });
    ++users[*least_used];
    choices[rank] = static_cast<int>(least_used - visible[rank].begin());
  }
  return choices;
}

bool see_each_others_choices(const std::vector<std::vector<GpuId>>& visible, const std::vector<int>& choices) {
  for (std::size_t rank = 0; rank < visible.size(); ++rank) {
    const auto sees_it = [&](const auto& gpus) { return std::ranges::count(gpus, visible[rank][choices[rank]]) > 0; };
    if (!std::ranges::all_of(visible, sees_it)) return false;
  }
  return true;
}

Placement place_on_gpus(World& world, int preferred) {
  std::string why_none;
  std::vector<int> gpus = listed_gpus(why_none);
  // Only the GPU that a rank is given is tried, since each try takes a context. If it fails, the ranks choose again.
  for (bool has_failed = false;; has_failed = true) {
    Placement placement = place_among(world, gpus, why_none, preferred);
    if (!placement.has_gpu()) {
      placement.lacks_working_gpu = has_failed;
      return placement;
    }
    const std::string cause = why_no_kernel_runs(placement.gpu);
    if (world.combined(cause.empty() ? 0 : 1, Combine::sum) == 0) return placement;
    if (cause.empty()) continue;
    why_none = fmt::format("no kernel runs on the {}: {}", gpu_model(placement.gpu).name, cause);
    std::erase(gpus, placement.gpu);
  }
}

bool lists_a_gpu_a_rank(World& world) {
  // Asking CUDA takes a third of a second, which is wasted where the driver's files show too few GPUs.
  Index device_files = 0;
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator("/dev", ignored))
    device_files += fnmatch("nvidia[0-9]*", file.path().filename().c_str(), 0) == 0 ? 1 : 0;
  const bool has_too_few = device_files > 0 && device_files < std::ssize(world.neighbours());
  std::string why_none;
  const std::vector<int> gpus = has_too_few ? std::vector<int>{} : listed_gpus(why_none);
  return place_among(world, gpus, why_none).all_distinct;
}

}  // namespace shardrun
