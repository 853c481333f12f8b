// The CPU's way to add a tile to its cells, a few hundred values at a time and in vectors.
#pragma once

#include <memory>

#include "kernels/cells/block.hpp"

namespace shardrun::cpu {

// Shorter runs of values do not fill the vectors.
inline constexpr Index least_run = 24;

// Gives one thread the use of one block of cells at a time.
class BlockAccess {
 public:
  explicit BlockAccess(int bits) : bits(bits) {}
  virtual ~BlockAccess() = default;

  // The block is ready for `steps` more values in each cell, until the next call. It is null if it was given up.
  virtual const cells::CellBlock* acquire(Index block, Index steps) = 0;
  // The same, but it gives nothing rather than wait for another thread.
  virtual std::optional<const cells::CellBlock*> try_acquire(Index block, Index steps) = 0;
  virtual void release() = 0;

  int bits;  // a block has 2^bits cells
};

// It keeps a thread's buffers from one tile to the next.
class CellAdder {
 public:
  CellAdder();
  ~CellAdder();

  void add(const cells::CellTile& tile, const cells::TileTerms& terms, bool in_planes, BlockAccess& blocks);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace shardrun::cpu
