// The blocks in which one rank keeps a box of cells.
//
// A block is made when it is first touched, and is as wide as its values need. If they prove too wide for the memory,
// the last blocks are given up, and their cells are left for another box.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "engine/worker.hpp"
#include "kernels/cpu/cells/add.hpp"

namespace shardrun::cells {

// Sets a block whose memory is its own, and no slice, as if it had seen no values.
void clear(Backend& backend, const CellBlock& block);

class CellStore {
 public:
  struct Layout {
    Index cells = 0;
    int block_bits = 0;
    Index copies = 1;  // of each block: one for each worker, or one that they share
    bool in_planes = true;
    Index most_bytes = 0;
  };

  // One thread's use of the blocks on the CPU, for values that need `format`.
  class Cursor final : public cpu::BlockAccess {
   public:
    Cursor(CellStore& store, Worker& worker, const CellFormat& format)
        : BlockAccess(store.layout_.block_bits), store_(store), worker_(worker), format_(format) {}

    const CellBlock* acquire(Index block, Index steps) override { return *take(block, steps, true); }
    std::optional<const CellBlock*> try_acquire(Index block, Index steps) override { return take(block, steps, false); }
    void release() override { held_ = {}; }

   private:
    std::optional<const CellBlock*> take(Index block, Index steps, bool waits);

    CellStore& store_;
    Worker& worker_;
    CellFormat format_;
    std::unique_lock<std::mutex> held_;
  };

  explicit CellStore(const Layout& layout);

  const Layout& layout() const { return layout_; }
  Range cells_of(Index block) const { return Range{0, layout_.cells}.piece(block, Index{1} << layout_.block_bits); }
  Index kept_blocks() const { return kept_blocks_; }
  // The most words that a cell has needed, or zero.
  Index widest() const { return widest_; }

  // Readies a copy of a block for `steps` more values a cell, which need `format`. It is null if the block was given
  // up. No other thread may use that copy.
  const CellBlock* prepare(Backend& backend, Index block, Index copy, const CellFormat& format, Index steps);
  // The copies that exist.
  std::vector<CellBlock> copies_of(Index block) const;

  void keep_at_most(Index blocks);
  // Frees the blocks that were given up. The thread must hold none.
  void free_given_up();

 private:
  struct Slot {
    std::mutex mutex;
    Buffer memory;
    CellBlock block;
    Index steps = 0;  // since its carries moved
  };

  Buffer allocate(Backend& backend, Index bytes);
  void widen(Backend& backend, Slot& slot, Index block, const CellFormat& format);

  Layout layout_;
  std::atomic<Index> kept_blocks_;
  std::atomic<Index> unfreed_blocks_;
  std::atomic<Index> widest_ = 0;
  std::mutex slabs_mutex_;
  std::vector<Buffer> slabs_;
  Index slab_used_ = 0;  // bytes of the last
  std::deque<Slot> slots_;
};

}  // namespace shardrun::cells
