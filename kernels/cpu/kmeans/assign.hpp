// Finds each row's nearest centroid in up to three steps: bounds kept from the last assignment, float32 scores, and
// the definition itself.
#pragma once

#include <numeric>

#include "kernels/cpu/kmeans/candidates.hpp"
#include "kernels/cpu/kmeans/filter.hpp"
#include "kernels/cpu/kmeans/moves.hpp"

namespace shardrun::cpu {

// A row's sketch: Euclidean distances in the frame's units. The default proves nothing.
struct Bounds {
  float upper = 0;  // to its own centroid
  float lower = 0;  // to any other
};

// Rows go through the steps a few at a time, so that each step finds them in the cache.
inline constexpr Index most_step_rows = 1024;

// Rows that wait until there are enough to fill a tile.
template <class Item>
class Queue {
 public:
  void push(Item item) { items_[size_++] = item; }

  void push_range(Row first, Row count) {
    std::iota(items_.begin() + size_, items_.begin() + size_ + count, first);
    size_ += count;
  }

  void clear() { size_ = 0; }

  // Takes whole pieces from the front, and also the remainder if there will be no more rows.
  template <class Visit>
  void consume(Index piece, bool last, Visit visit) {
    const Index count = last ? size_ : size_ / piece * piece;
    for (Index first = 0; first < count; first += piece)
      visit(std::span<const Item>(items_).subspan(first, std::min(piece, count - first)));
    size_ -= count;
    std::memmove(items_.data(), items_.data() + count, size_ * sizeof(Item));
  }

 private:
  std::array<Item, most_step_rows + (tier_count + 1) * Tile::most_rows> items_;  // a step, and every queue's remainder
  Index size_ = 0;
};

// What one thread keeps between batches, only to save allocations.
struct AssignScratch {
  Tile tile;
  std::array<Queue<Row>, tier_count> by_tier;
  Queue<Doubt> uncertain;
  Ledger ledger;
};

void assign(const Batch& batch, const Model& model, const ClusterSums& sums, AssignScratch& scratch);

}  // namespace shardrun::cpu
