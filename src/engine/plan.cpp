#include "engine/plan.hpp"

namespace shardrun {
namespace {

constexpr Index mebibyte = 1 << 20;

// Enough for the least tile of any operation.
constexpr Index least_worker_bytes = 2 * mebibyte;
constexpr Index usual_worker_bytes = 48 * mebibyte;

// A GPU tile should hide its launches.
constexpr Index gpu_tile_bytes = 4 * mebibyte;
// Smaller pieces are bound by the calls that copy them, and larger ones take long to pin.
constexpr Index gpu_staging_bytes = 2 * mebibyte;

// Fewer rows a tile would not pay for touching each column's state.
constexpr Index least_tile_rows = 64;

// Shorter reads are bound by their calls.
constexpr Index least_run_bytes = 4096;

// A worker that takes whole lines cannot pause within them.
constexpr Index most_tiles_without_pause = 256;

// Of a tile. Half of a worker's memory is for elements, and half for what each line needs.
Index wanted_elements(const Demands& demands, const Budget& budget) {
  return budget.tile_elements(demands.input_bytes, 2 * demands.buffer_bytes);
}

Index most_lines_of(const Demands& demands, const Budget& budget) {
  return budget.worker_bytes / 2 / std::max<Index>(demands.line_bytes, 1);
}

}  // namespace

Budget Budget::of(Index threads, Index host_bytes, Index gpu_bytes, const Workload& workload, Index resident_bytes) {
  const bool on_gpu = gpu_bytes > 0;
  const Index free_host_bytes = host_bytes - resident_bytes - chunk_cache_share(host_bytes);
  const Index device_bytes = on_gpu ? gpu_bytes : free_host_bytes;
  const bool is_alone = on_gpu && workload.needs_one_worker();
  const Index most_for_workers =
      (is_alone ? gpu_bytes : std::min(host_bytes - resident_bytes, on_gpu ? gpu_bytes : host_bytes)) / 2;
  const Index for_workers = std::clamp(device_bytes - workload.model_bytes, 2 * least_worker_bytes, most_for_workers);
  Budget budget{host_bytes};
  // A GPU needs a second worker to read while it computes.
  budget.workers = std::clamp<Index>(for_workers / least_worker_bytes, 1, std::max<Index>(threads, on_gpu ? 2 : 1));
  if (is_alone) budget.workers = 1;
  budget.tile_bytes = std::max(on_gpu ? gpu_tile_bytes : cpu_tile_bytes, workload.least_tile_bytes);
  budget.tile_bytes = std::min(budget.tile_bytes, workload.most_tile_bytes);
  const Index wanted = std::max(on_gpu ? usual_worker_bytes : usual_worker_bytes / 4, 8 * budget.tile_bytes);
  budget.worker_bytes = std::min(for_workers / budget.workers, wanted);
  budget.spare_bytes = device_bytes - budget.workers * budget.worker_bytes;
  if (!on_gpu) return budget;
  budget.staging_bytes = std::min(gpu_staging_bytes, budget.worker_bytes / 4 / 256 * 256);
  budget.spare_host_bytes = free_host_bytes - budget.workers * budget.worker_bytes;
  return budget;
}

Index Budget::tile_elements(Index input_bytes, Index buffer_bytes) const {
  return std::max<Index>(1, std::min(tile_bytes / input_bytes, worker_bytes / buffer_bytes));
}

Index Plan::line_count(const Shape& shape, Axis axis) {
  if (axis == Axis::all) return 1;
  if (axis == Axis::down_slabs) return shape[0] * shape[2];
  return axis == Axis::along_rows ? rows_of(shape) : columns_of(shape);
}

Index Plan::line_length(const Shape& shape, Axis axis) {
  if (axis == Axis::all) return count_of(shape);
  if (axis == Axis::down_slabs) return shape[1];
  return axis == Axis::along_rows ? columns_of(shape) : rows_of(shape);
}

Plan::Plan(const Shape& shape, Axis axis, const Demands& demands, const Budget& budget, int rank, int ranks,
           const WorkRange& work, std::optional<Range> own_rows)
    : down_(axis == Axis::down_columns || axis == Axis::down_slabs),
      slab_lines_(std::max<Index>(axis == Axis::down_slabs ? shape[2] : line_count(shape, axis), 1)),
      length_(line_length(shape, axis)),
      lines_(work.lines) {
  if (axis == Axis::down_slabs) take_slabs(ranks, own_rows.has_value());
  const Index slabs = ceil_div(lines_.size(), slab_lines_);
  const Index sweep_groups = size_tiles(std::min(lines_.size(), slab_lines_), demands, budget,
                                        ceil_div(budget.workers * ranks, std::max<Index>(slabs, 1)));
  period_ = group_lines_;
  if (slabs > 1) group_slabs(demands, budget);
  const Index groups = groups_in(lines_);
  const Range steps{0, size_of(work.steps)};
  const bool has_groups_for_all =
      groups >= budget.workers * ranks && steps.pieces(tile_steps_) <= most_tiles_without_pause;
  shared_ = groups > 0 &&
            (sweep_groups > 1 || steps.size() < length_ ||
             (steps.pieces(tile_steps_) > groups && !has_groups_for_all) || (groups == 1 && axis != Axis::along_rows));
  if (own_rows) shared_ = groups > 0 && axis != Axis::along_rows;
  if (own_rows && axis == Axis::down_slabs) {
    shared_ = false;
    own_rows = Range{own_rows->begin / length_ * slab_lines_, own_rows->end / length_ * slab_lines_};
  }
  if (axis == Axis::down_slabs) shared_ &= group_lines_ <= slab_lines_;
  if (!shared_) {
    my_lines_ = own_rows ? lines_.overlap(*own_rows) : lines_.share(rank, ranks, slabs > 1 ? slab_lines_ : 1);
    take_steps(work.steps, steps);
    return;
  }
  my_lines_ = lines_ = lines_.piece(0, std::min(std::min(sweep_groups, groups) * group_lines_, slab_lines_));
  if (!own_rows) {
    take_steps(work.steps, steps.share(rank, ranks, demands.alignment));
    return;
  }
  const auto cut = [&](Index row) { return round_up(row * (down_ ? 1 : columns_of(shape)), demands.alignment); };
  std::vector<Range> mine;
  for (const Range range : work.steps) append_range(mine, range.overlap({cut(own_rows->begin), cut(own_rows->end)}));
  take_steps(mine, steps);
}

// Keeps whole slabs if there are enough for the ranks to have even shares, or else what is left of the first.
void Plan::take_slabs(int ranks, bool has_own_rows) {
  const Index slabs = lines_.begin % slab_lines_ == 0 ? lines_.size() / slab_lines_ : 0;
  const bool takes_whole = slabs > 0 && (ranks == 1 || has_own_rows || slabs >= 4 * Index{ranks});
  lines_.end =
      takes_whole ? lines_.begin + slabs * slab_lines_ : std::min(lines_.end, round_up(lines_.begin + 1, slab_lines_));
}

// A group is a part of one slab, or several whole ones if a tile holds them.
void Plan::group_slabs(const Demands& demands, const Budget& budget) {
  if (group_lines_ == slab_lines_ && tile_steps_ >= length_) {
    const Index lines =
        std::min(wanted_elements(demands, budget) / std::max<Index>(length_, 1), most_lines_of(demands, budget));
    group_lines_ *= std::max<Index>(lines / slab_lines_, 1);
  }
  period_ = std::max(group_lines_, slab_lines_);
}

// Returns how many groups go down the rows together.
Index Plan::size_tiles(Index lines, const Demands& demands, const Budget& budget, Index all_workers) {
  const Index wanted = wanted_elements(demands, budget);
  const Index most_lines = most_lines_of(demands, budget);
  const Index length = std::max<Index>(length_, 1);
  const bool keep_whole = length <= demands.whole_length;
  const auto aligned = [&](Index steps) {
    return std::max(demands.alignment, steps / demands.alignment * demands.alignment);
  };

  if (down_) {
    // A wider tile than usual keeps the reads of its rows long.
    const Index allowed = std::min(4 * wanted, budget.worker_bytes / 2 / demands.buffer_bytes);
    const Index least_rows = std::max(least_tile_rows, std::min({demands.least_rows, length, allowed}));
    const Index least_steps = keep_whole ? length : aligned(least_rows);
    const Index most = std::max<Index>(1, std::min(allowed / least_steps, most_lines));
    Index groups = std::max<Index>(1, ceil_div(lines, most));
    // Workers that have as many short groups each need share no state.
    const Index even = round_up(groups, all_workers);
    if (length <= most_tiles_without_pause * least_steps && lines / even * demands.input_bytes >= least_run_bytes)
      groups = even;
    group_lines_ = std::max<Index>(1, ceil_div(lines, groups));
    tile_steps_ = std::max(least_steps, aligned(wanted / group_lines_));
    if (demands.sweep_rows > 0 && demands.sweep_rows < length && lines > group_lines_) {
      tile_steps_ = aligned(std::min(tile_steps_, demands.sweep_rows));
      return std::max<Index>(2, budget.spare_bytes / 2 / (group_lines_ * std::max<Index>(demands.line_bytes, 1)));
    }
  } else {
    const Index least_lines =
        std::max<Index>(1, std::min({demands.least_rows, lines, most_lines, wanted / demands.alignment}));
    const bool fits = keep_whole || length <= wanted / least_lines;
    group_lines_ = fits ? std::max<Index>(1, std::min(wanted / length, most_lines)) : least_lines;
    tile_steps_ = fits ? length : aligned(wanted / least_lines);
  }
  return 1;
}

std::vector<Range> ranges_within(const std::vector<Range>& ranges, Range share) {
  std::vector<Range> within;
  for (const Range range : ranges) {
    if (const Range part = share.shifted(range.begin).overlap(range); part.size() > 0) within.push_back(part);
    share = share.shifted(-range.size());
  }
  return within;
}

void Plan::take_steps(const std::vector<Range>& steps, Range share) {
  my_steps_ = ranges_within(steps, share);
  for (const Range mine : my_steps_) first_tiles_.push_back(first_tiles_.back() + mine.pieces(tile_steps_));
}

Range Plan::steps_of(Index number) const {
  if (my_steps_.empty()) return {};
  const auto range = std::ranges::upper_bound(first_tiles_, number) - first_tiles_.begin() - 1;
  return my_steps_[range].piece(number - first_tiles_[range], tile_steps_);
}

WorkRange Plan::rest(Index rounds_done) const {
  if (!shared_)
    return {{rounds_done < groups() ? lines_of(rounds_done).begin : my_lines_.end, my_lines_.end}, {{0, length_}}};
  WorkRange rest{my_lines_};
  const Index reached = rounds_done < rounds() ? steps_of(rounds_done).begin : length_;
  for (const Range range : my_steps_) append_range(rest.steps, range.overlap({reached, length_}));
  return rest;
}

Tile Plan::tile(Index number) const {
  const Index round = number / tiles_a_round();
  const Index within = number % tiles_a_round();
  const Range lines = lines_of(shared_ ? within : round);
  const Range steps = steps_of(shared_ ? round : within);
  if (down_) {
    const Lines shape{ceil_div(lines.size(), slab_lines_), steps.size(), std::min(lines.size(), slab_lines_)};
    const Index row = lines.begin / slab_lines_ * length_ + steps.begin;
    return {lines,
            steps,
            {row * slab_lines_ + lines.begin % slab_lines_, shape.outer * shape.length, shape.inner, slab_lines_},
            shape};
  }
  return {lines,
          steps,
          {lines.begin * length_ + steps.begin, lines.size(), steps.size(), length_},
          {lines.size(), steps.size(), 1}};
}

}  // namespace shardrun
