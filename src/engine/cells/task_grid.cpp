#include "engine/cells/task_grid.hpp"

#include "kernels/cells/tile.hpp"

namespace shardrun::cells {
namespace {

// The state of this many cells stays in a core's cache.
constexpr Index cached_cells = 4096;
constexpr Index usual_task_bytes = 4 << 20;
constexpr Index wide_task_bytes = 64 << 20;
constexpr Index short_run = 256;  // values that are too few for a tile
// A worker cannot pause within a task.
constexpr Index most_task_bytes = 256 << 20;

Index cells_of_grid(const Shape& shape, const Shape& part) {
  Index count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) count *= ceil_div(shape[axis], part[axis]);
  return count;
}

// The steps of the grid that a box reaches along one axis.
Range grid_steps(const Box& box, const Shape& part, std::size_t axis) {
  return {box.start[axis] / part[axis], ceil_div(box.start[axis] + box.count[axis], part[axis])};
}

}  // namespace

bool has_deep_chunks(const Input& data) {
  const ReadHints& hints = data.sources().front()->hints();
  return hints.chunk_rows > 1 && hints.chunk_span < data.columns();
}

Tiling::Tiling(const Reduction& reduction, const Budget& budget, int ranks, Index tile_values)
    : shape_(reduction.data.shape()), is_reduced_(reduction.is_reduced), tile_values_(tile_values) {
  if (shape_.empty()) {
    shape_ = {1};
    is_reduced_ = {true};
  }
  task_ = chunk_shape(reduction.data);
  has_deep_chunks_ = has_deep_chunks(reduction.data);
  Index kept = 1;
  for (auto axis = std::ssize(shape_) - 1; axis >= 0; --axis) {
    if (is_reduced_[axis]) {
      if (deep_axis_ < 0 && kept > cached_cells && shape_[axis] > 1) deep_axis_ = static_cast<int>(axis);
    } else {
      if (shape_[axis] > 1) kept_periods_.insert(kept_periods_.begin(), kept * task_[axis]);
      kept *= std::max<Index>(shape_[axis], 1);
    }
  }
  if (count_of(shape_) > 0) shape_task(reduction.data, budget, budget.workers * ranks);
}

Shape Tiling::chunk_shape(const Input& data) const {
  Shape chunk(shape_.size(), 1);
  for (const auto& source : data.sources()) {
    const ReadHints& hints = source->hints();
    Shape own = hints.chunk_shape;
    if (own.size() != chunk.size() || source->schema().columns() != data.columns()) {
      own = {hints.chunk_rows};
      const Shape strides = dense_strides(shape_);
      for (std::size_t axis = 1; axis < shape_.size(); ++axis)
        own.push_back(ceil_div(hints.chunk_span, std::max<Index>(strides[axis], 1)));
    }
    std::ranges::transform(chunk, own, chunk.begin(), std::ranges::max);
  }
  chunk.front() = std::max(chunk.front(), data.rows_per_tile());
  for (std::size_t axis = 0; axis < chunk.size(); ++axis)
    chunk[axis] = std::min(chunk[axis], std::max<Index>(shape_[axis], 1));
  return chunk;
}

void Tiling::shape_task(const Input& data, const Budget& budget, Index all_workers) {
  const Index value_bytes = size_of(data.type());
  const Index cached = chunk_cache_share(budget.host_bytes) / 4 / budget.workers / value_bytes;
  const Index fair = count_of(shape_) / (8 * all_workers);
  const Index usual =
      std::max(tile_values_, std::min({usual_task_bytes / value_bytes, fair, data.is_chunked() ? cached : no_index}));
  // Workers share chunks that are huge or too few.
  for (Index& length : task_) {
    while (length > 1 && count_of(task_) > usual &&
           (count_of(task_) > most_task_bytes / value_bytes || cells_of_grid(shape_, task_) < all_workers))
      length = ceil_div(length, 2);
  }

  // A tile is a rectangle of rows and columns, so it reaches across a chunk only where the axes within are whole.
  for (std::size_t axis = task_.size() - 1; axis > 1; --axis) {
    Shape wider = task_;
    wider[axis] = shape_[axis];
    const Index room = std::min({wide_task_bytes / value_bytes, 2 * cached, std::max(4 * fair, usual)});
    const bool is_short = count_of(Shape(shape_.begin() + static_cast<Index>(axis), shape_.end())) <= short_run;
    if (count_of(wider) > room && !is_short) break;
    if (count_of(Shape(task_.begin() + 1, task_.begin() + static_cast<Index>(axis))) > 1) task_ = wider;
  }

  // Only a few files are open at a time, and only a few large chunks fit the cache.
  const bool reads_anywhere = !data.is_chunked() && data.sources().front()->hints().is_one_array;
  if (deep_axis_ >= 0) {
    Index& depth = task_[deep_axis_];
    const Index room = std::max<Index>(std::min(fair, data.is_chunked() ? cached : no_index) / count_of(task_), 1);
    depth = std::min(depth * std::min(ceil_div(reads_anywhere ? 64 : 4, depth), room), shape_[deep_axis_]);
  }
  if (deep_axis_ == 0) least_tile_rows_ = reads_anywhere ? 16 : 4;
  if (data.is_column_major()) least_tile_rows_ = std::max<Index>(tile_values_ / 16, 1);
  for (auto axis = std::ssize(task_) - 1; axis >= 0; --axis) {
    const Index parts = ceil_div(shape_[axis], task_[axis]);
    const Index times = std::clamp<Index>(usual / count_of(task_), 1, parts);
    task_[axis] = std::min(task_[axis] * ceil_div(parts, ceil_div(parts, times)), shape_[axis]);
  }
}

Index Tiling::aligned_cut(Index begin, Index index) const {
  for (const Index period : kept_periods_) {
    if (index / period * period > begin) return index / period * period;
  }
  return index;
}

Shape Tiling::tile_shape(const Shape& task) const {
  Shape tile(task.size(), 1);
  Index steps = most_tile_steps;
  int axes = 1;
  const auto take = [&](std::size_t axis, Index most) {
    most = std::max<Index>(is_reduced_[axis] ? std::min(most, steps) : most, 1);
    tile[axis] = ceil_div(task[axis], ceil_div(task[axis], most));
    if (is_reduced_[axis]) steps /= tile[axis];
    if (tile[axis] > 1) ++axes;
  };
  const Index columns =
      tile_values_ / (deep_axis_ > 0 && !has_deep_chunks_ ? 4 : std::min(least_tile_rows_, task.front()));
  for (std::size_t axis = task.size() - 1; axis > 0 && axes < most_tile_axes; --axis) {
    take(axis, columns / count_of(tile));
    if (tile[axis] < shape_[axis]) break;
  }
  take(0, tile_values_ / count_of(tile));
  return tile;
}

void Tiling::for_each_tile(const Box& task, const std::function<void(const Box&)>& visit) const {
  const Shape size = tile_shape(task.count);
  std::vector<std::size_t> order(size.size());  // the fastest first
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_partition(order, [&](std::size_t axis) { return static_cast<int>(axis) == deep_axis_; });
  Box tile = task;
  for (Index number = 0, tiles = cells_of_grid(task.count, size); number < tiles; ++number) {
    for (Index rest = number; const std::size_t axis : order) {
      const Range along = Range{0, task.count[axis]}.shifted(task.start[axis]);
      const Range piece = along.piece(rest % along.pieces(size[axis]), size[axis]);
      rest /= along.pieces(size[axis]);
      tile.start[axis] = piece.begin;
      tile.count[axis] = piece.size();
    }
    visit(tile);
  }
}

TaskGrid::TaskGrid(const Tiling& tiling, Shape task_shape, Range kept, Range rows)
    : task_shape_(std::move(task_shape)) {
  const Shape& shape = tiling.shape();
  Shape kept_lengths;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!tiling.is_reduced()[axis]) kept_lengths.push_back(shape[axis]);
  }
  for_each_box(kept_lengths, kept, [&](const Box& part, Index) {
    Box box{Shape(shape.size()), shape};
    for (std::size_t axis = 0, own = 0; axis < shape.size(); ++axis) {
      if (tiling.is_reduced()[axis]) continue;
      box.start[axis] = part.start[own];
      box.count[axis] = part.count[own++];
    }
    const Range own_rows = Range{0, box.count.front()}.shifted(box.start.front()).overlap(rows);
    box.start.front() = own_rows.begin;
    box.count.front() = own_rows.size();
    if (count_of(box.count) == 0) return;
    Index tasks = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) tasks *= grid_steps(box, task_shape_, axis).size();
    first_tasks_.push_back(first_tasks_.back() + tasks);
    boxes_.push_back(std::move(box));
  });
}

Box TaskGrid::task(Index number) const {
  const auto which = std::ranges::upper_bound(first_tasks_, number) - first_tasks_.begin() - 1;
  const Box& box = boxes_[which];
  Box task = box;
  number -= first_tasks_[which];
  for (auto axis = std::ssize(task_shape_) - 1; axis >= 0; --axis) {
    const Range steps = grid_steps(box, task_shape_, axis);
    const Range along = Range{0, task_shape_[axis]}
                            .shifted((steps.begin + number % steps.size()) * task_shape_[axis])
                            .overlap(Range{0, box.count[axis]}.shifted(box.start[axis]));
    number /= steps.size();
    task.start[axis] = along.begin;
    task.count[axis] = along.size();
  }
  return task;
}

Region region_of(const Box& tile, const Shape& shape) {
  Region region{.rows = 1, .columns = 1, .stride = columns_of(shape)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    region.first = region.first * shape[axis] + tile.start[axis];
    (axis == 0 ? region.rows : region.columns) *= tile.count[axis];
  }
  return region;
}

}  // namespace shardrun::cells
