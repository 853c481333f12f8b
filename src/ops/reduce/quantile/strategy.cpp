#include "ops/reduce/quantile/strategy.hpp"

#include <ranges>
#include <unordered_map>

#include "kernels/quantile/selection.hpp"
#include "ops/reduce/quantile/kept_keys.hpp"
#include "ops/reduce/quantile/search.hpp"

namespace shardrun::quantile {
namespace {

// A search mostly takes this many passes: for the extremes, for the bins and for the candidates.
constexpr Index usual_passes = 3;
// Longer cells are counted faster than they are kept, unless a pass has to decode chunks.
constexpr Index longest_kept = Index{1} << 20;
constexpr Index longest_kept_of_chunks = Index{1} << 23;
// Where more boxes cost no more reading, a rank keeps about this many values at a time.
constexpr Index small_box_values = Index{1} << 27;

// The groups of a short key, such as the months of a series, are counted here. Any other group may have every value.
Index longest_cell(const cells::Reduction& reduction) {
  constexpr Index most_keys = 1 << 18;
  const Input* key = reduction.key;
  const Index keys = key == nullptr ? 0 : count_of(key->shape());
  if (keys == 0 || keys > most_keys || key->is_in_memory() || !key->shard_bounds().empty())
    return reduction.line_length();
  std::vector<long double> values = key->read_numbers(Region::of_rows({0, key->rows()}, key->columns()));
  std::unordered_map<double, Index> sizes;  // keys that round to one float64 only raise the bound
  Index largest = 0;
  for (const long double value : values) {
    if (!std::isnan(value)) largest = std::max(largest, ++sizes[static_cast<double>(value)]);
  }
  return largest * (reduction.line_length() / keys);
}

}  // namespace

Strategy::Strategy(const Executor& executor, const cells::Reduction& reduction, const TileKeys& keys,
                   const std::vector<double>& fractions)
    : executor_(executor),
      reduction_(reduction),
      keys_(keys),
      memory_(cells::aggregate_bytes(executor)),
      longest_(std::max<Index>(longest_cell(reduction), 1)),
      tail_sizes_(Tails::sizes_for(fractions, longest_)) {
  const Index all = std::clamp<Index>(reduction.group_count() * reduction.kept_count(), 1, cells::most_box_cells);
  most_searched_ = std::clamp<Index>(Search::most_cells(longest_, std::ssize(fractions), search_memory()), 1, all);
  const Index usual_length = reduction.line_length() / std::max<Index>(reduction.group_count(), 1);
  if (longest_ > most_selected_keys) return;
  most_tailed_ = cells_worth_tails(all, usual_length);
  if (usual_length > (reduction.data.is_chunked() ? longest_kept_of_chunks : longest_kept)) return;
  const auto sizes = std::views::iota(Index{1}, all + 1);
  most_kept_ = std::ranges::partition_point(sizes, [&](Index cells) { return fits_if_kept(cells); }) - sizes.begin();
  const bool is_free = most_kept_ > 0 && are_boxes_free(most_kept_);
  if (is_free && !executor.on_gpu())
    most_kept_ =
        std::min(most_kept_, std::max(least_read_bytes, small_box_values * executor.world().size() / longest_));
  keeps_ = is_free || most_kept_ * usual_passes >= most_searched_;
}

// Tails pay where they are far shorter than a rank's share of a cell, and the cells are enough for all workers.
Index Strategy::cells_worth_tails(Index all, Index usual_length) const {
  constexpr Index least_saving = 3;
  constexpr Index least_cells = 1024;
  const Index bytes = Tails::bytes_a_cell(tail_sizes_, keys_.key_bytes());
  const Index kept_bytes = usual_length / executor_.world().size() * keys_.key_bytes();
  const Index cells = std::min(all, search_memory() / (bytes + 2));
  if (executor_.on_gpu() || least_saving * bytes > kept_bytes || cells < least_cells) return 0;
  if (are_boxes_free(cells)) return std::min(cells, std::max(least_read_bytes, small_box_values / bytes));
  return cells * usual_passes >= most_searched_ ? cells : 0;
}

Index Strategy::values_in(Index cells) const {
  const Index lines = std::min(cells, reduction_.kept_count());
  return static_cast<Index>(std::min(Int128{cells} * longest_, Int128{lines} * reduction_.line_length()));
}

bool Strategy::fits_if_kept(Index cells) const {
  // The ranks read equal shares of a box, unless they hold rows of their own. But one share may have a whole group.
  double share = 1.0 / executor_.world().size();
  if (const Input* sharded = executor_.sharded_input()) {
    const std::vector<Index>& bounds = sharded->shard_bounds();
    for (std::size_t i = 1; i < bounds.size(); ++i)
      share = std::max(share, static_cast<double>(bounds[i] - bounds[i - 1]) /
                                  static_cast<double>(std::max<Index>(bounds.back(), 1)));
    if (!reduction_.is_reduced.front() && cells < reduction_.kept_count()) share = 1;
  }
  const Index read = std::min(cells, reduction_.kept_count()) * reduction_.line_length();
  const Index values = values_in(cells);
  const Index mine = std::min(values, static_cast<Index>(share * static_cast<double>(read)));
  // Selection gathers the keys of a long cell, and of its bucket, a second time.
  const Index longest = is_uneven(cells) ? values : longest_;
  const bool are_long = longest > KeptKeys::longest_cheap_cell(executor_, keys_.key_bytes(), memory_);
  const Index gathered =
      are_long ? std::min(values, longest * executor_.budget().workers) * KeptKeys::copies(executor_) : 0;
  return mine <= KeptKeys::capacity(memory_ - gathered * keys_.key_bytes() - 2 * cells, keys_.key_bytes(),
                                    keys_.are_scattered());
}

// Whether reading a box leaves the values of the other boxes alone.
bool Strategy::are_boxes_free(Index cells) const {
  const Input& data = reduction_.data;
  if (reduction_.key != nullptr || data.is_chunked() || data.is_column_major()) return false;
  const bool keeps_first = std::ranges::is_sorted(reduction_.is_reduced);
  return keeps_first || cells * size_of(data.type()) >= least_read_bytes;
}

}  // namespace shardrun::quantile
