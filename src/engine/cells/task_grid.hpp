// Cuts the data behind a box of cells into tasks, and a task into tiles.
//
// A task is a box of whole chunks, so that one worker decodes each. It is deep along a reduced axis where that keeps
// the same cells in the cache for several values each.
#pragma once

#include "engine/cells/reduction.hpp"

namespace shardrun::cells {

// Whether a chunk has several rows but only some of the columns, so that a small tile takes little of each.
bool has_deep_chunks(const Input& data);

class Tiling {
 public:
  // A tile has up to `tile_values` values.
  Tiling(const Reduction& reduction, const Budget& budget, int ranks, Index tile_values);

  // Of the data, where a scalar has one axis.
  const Shape& shape() const { return shape_; }
  const std::vector<bool>& is_reduced() const { return is_reduced_; }
  const Shape& task_shape() const { return task_; }

  // The largest cut of the kept indices up to `index` that splits no chunk, or as few as can be, after `begin`.
  Index aligned_cut(Index begin, Index index) const;
  // How many kept indices lie between two cuts that split no chunk.
  Index kept_period() const { return kept_periods_.empty() ? 1 : kept_periods_.front(); }

  // Each tile is a rectangle of the data as a matrix.
  void for_each_tile(const Box& task, const std::function<void(const Box&)>& visit) const;

 private:
  Shape chunk_shape(const Input& data) const;
  void shape_task(const Input& data, const Budget& budget, Index all_workers);
  Shape tile_shape(const Shape& task) const;

  Shape shape_;
  std::vector<bool> is_reduced_;
  Index tile_values_;
  bool has_deep_chunks_ = false;
  Index least_tile_rows_ = 1;
  int deep_axis_ = -1;  // the innermost reduced axis that has many cells within each of its steps
  Shape task_;
  Shape kept_periods_;  // along each kept axis, the outermost first
};

// The tasks of one box of cells, in row-major order.
class TaskGrid {
 public:
  // `rows` are those of the data that count.
  TaskGrid(const Tiling& tiling, Shape task_shape, Range kept, Range rows);

  Index size() const { return first_tasks_.back(); }
  Box task(Index number) const;

 private:
  Shape task_shape_;
  std::vector<Box> boxes_;
  std::vector<Index> first_tasks_{0};  // of each box, and the end
};

// Where a tile lies in an array with the data's axes, of which some may have length one.
Region region_of(const Box& tile, const Shape& shape);

}  // namespace shardrun::cells
