#include "comm/placement.hpp"

#include <set>

#include "kernels/backend.hpp"

namespace shardrun {

Placement place_on_gpus(World& world) {
  Placement placement;
  const int count = count_gpus(placement.why_none);
  const Index first_without = world.combined(count == 0 ? world.rank() : no_index, Combine::min);
  if (first_without != no_index) {
    if (count > 0) placement.why_none = fmt::format("rank {} has none", first_without);
    return placement;
  }
  // A launcher may show each rank its own device 0, so only the UUID tells whether ranks share one.
  placement.gpu = world.local_rank() % count;
  const auto ids = world.gather(world.size() == 1 ? GpuId{} : gpu_id(placement.gpu));
  placement.sharers = static_cast<int>(std::ranges::count(ids, ids[world.rank()]));
  placement.all_distinct = std::set(ids.begin(), ids.end()).size() == ids.size();
  return placement;
}

}  // namespace shardrun
