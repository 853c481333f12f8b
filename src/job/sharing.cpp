#include "job/sharing.hpp"

#include "kernels/scan_tile.hpp"

namespace shardrun::job {
namespace {

// A larger window would gain nothing, and takes longer to fill.
constexpr Index most_window_bytes = Index{1} << 30;

Sharing plan_for_input(const Job& job, const std::vector<Checked>& checked, const std::vector<bool>& is_done,
                       std::size_t number, std::size_t which, Index ranks, Index memory) {
  const CheckedInput& input = checked[number].inputs[which];
  const Index row_bytes = columns_of(input.shape) * size_of(input.type);
  std::vector<std::size_t> others;
  for (std::size_t other = number + 1; other < checked.size(); ++other) {
    if (!is_done[other] && checked[other].will_read(input.key)) others.push_back(other);
  }
  if (others.empty() || count_of(input.shape) == 0) return {};
  const Index shard_bytes = ceil_div(rows_of(input.shape), ranks) * row_bytes;
  if (shard_bytes <= Resident::most_bytes(memory)) return {Sharing::Way::resident, which, others, shard_bytes};

  // A step can run early only if it reads nothing that is yet to be written.
  std::erase_if(others, [&](std::size_t other) {
    for (std::size_t before = number; before < other; ++before) {
      const bool is_pending = !is_done[before] && checked[before].found != Found::up_to_date;
      if (is_pending && checked[other].reads.contains(checked[before].writes)) return true;
    }
    return !checked[other].can_share_a_read || job.steps[other].step.settings != job.steps[number].step.settings;
  });
  Index rank_rows = std::min(Resident::most_bytes(memory), most_window_bytes) / row_bytes;
  // Every operation can then cut its work exactly at the windows and shards.
  if (rank_rows >= wide_block) rank_rows -= rank_rows % wide_block;
  if (!checked[number].can_share_a_read || others.empty() || rank_rows == 0) return {};
  return {Sharing::Way::windows, which, others, rank_rows * row_bytes, rank_rows * ranks};
}

}  // namespace

Sharing plan_sharing(const Job& job, const std::vector<Checked>& checked, const std::vector<bool>& is_done,
                     std::size_t number, Index ranks, Index memory) {
  for (std::size_t which = 0; which < checked[number].inputs.size(); ++which) {
    if (Sharing sharing = plan_for_input(job, checked, is_done, number, which, ranks, memory); !sharing.others.empty())
      return sharing;
  }
  return {};
}

}  // namespace shardrun::job
