// Turns the tiles of a reduction into blocks of keys.
#pragma once

#include "engine/cells/walk.hpp"
#include "ops/reduce/quantile/row_stacks.hpp"

namespace shardrun::quantile {

class TileKeys {
 public:
  TileKeys(const cells::Reduction& reduction, bool on_gpu);

  Type value_type() const { return type_; }
  Index key_bytes() const { return size_of(type_); }
  // Dense blocks would be too small, so each key comes with its cell.
  bool are_scattered() const { return are_scattered_; }

  // The cells from `most` on will be left out. `memory` is for values that wait for their block.
  void begin(const cells::CellBox& box, Index most, Index memory);
  // Each block lasts until the next. Threads may call at once.
  void for_each_block(Worker& worker, const cells::CellTile& tile, const BlockVisit& visit);
  // Passes on the values that still wait.
  void drain(Executor& executor, const BlockVisit& visit) { stacks_->drain(executor, visit); }

 private:
  void visit_dense(Worker& worker, const cells::CellTile& tile, const BlockVisit& visit);

  Type type_;
  bool are_scattered_;
  Index most_ = 0;
  std::optional<RowStacks> stacks_;
};

}  // namespace shardrun::quantile
