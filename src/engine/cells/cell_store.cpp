#include "engine/cells/cell_store.hpp"

namespace shardrun::cells {
namespace {

template <class Choose>
void replace_by(std::atomic<Index>& shared, Index value, Choose choose) {
  for (Index seen = shared; !shared.compare_exchange_weak(seen, choose(seen, value));) {
  }
}

}  // namespace

void clear(Backend& backend, const CellBlock& block) {
  backend.fill(block.words, 0, block.bytes());
  if (block.format.has_extremes) backend.run(ClearExtremes{block});
}

CellStore::CellStore(const Layout& layout)
    : layout_(layout),
      kept_blocks_(ceil_div(layout.cells, Index{1} << layout.block_bits)),
      unfreed_blocks_(kept_blocks_.load()),
      slots_(kept_blocks_ * layout.copies) {}

std::optional<const CellBlock*> CellStore::Cursor::take(Index block, Index steps, bool waits) {
  const Index copy = static_cast<Index>(worker_.number()) % store_.layout_.copies;
  Slot& slot = store_.slots_[block * store_.layout_.copies + copy];
  if (held_.mutex() != &slot.mutex) {
    release();  // a thread that waits holds nothing, so threads cannot deadlock
    std::unique_lock lock = waits ? std::unique_lock(slot.mutex) : std::unique_lock(slot.mutex, std::try_to_lock);
    if (!lock) return std::nullopt;
    held_ = std::move(lock);
  } else if (block < store_.kept_blocks_ && slot.steps + steps <= steps_between_carries) {
    slot.steps += steps;
    return &slot.block;
  }
  return store_.prepare(worker_.backend(), block, copy, format_, steps);
}

// The many small blocks of a large box share slabs of huge pages, since their page faults would cost more than their
// sums. A block that widens leaves its room there unused, so slabs take only a part of the memory.
Buffer CellStore::allocate(Backend& backend, Index bytes) {
  constexpr Index slab_bytes = 16 << 20;
  constexpr Index least_cells = 1 << 18;
  if (backend.is_gpu() || layout_.cells < least_cells || bytes > slab_bytes / 4) return backend.allocate(bytes);
  const std::scoped_lock held(slabs_mutex_);
  if (slabs_.empty() || slab_used_ + bytes > slab_bytes) {
    if (2 * (std::ssize(slabs_) + 1) * slab_bytes > layout_.most_bytes) return backend.allocate(bytes);
    slabs_.push_back(Buffer::host(slab_bytes));
    slab_used_ = 0;
  }
  return {slabs_.back().data() + std::exchange(slab_used_, round_up(slab_used_ + bytes, 64)), bytes, [](void*) {}};
}

void CellStore::widen(Backend& backend, Slot& slot, Index block, const CellFormat& format) {
  // As many blocks are kept as would fit if all became this wide.
  const Index cell_bytes = std::max<Index>(CellBlock::shaped(format, 1, layout_.in_planes).bytes(), 1);
  const Index cells = layout_.most_bytes / layout_.copies / cell_bytes;
  if (cells < layout_.cells) keep_at_most(std::max<Index>(cells >> layout_.block_bits, 1));
  replace_by(widest_, format.words(), std::ranges::max);
  if (block >= kept_blocks_) return;

  CellBlock wider = CellBlock::shaped(format, cells_of(block).size(), layout_.in_planes);
  Buffer memory = allocate(backend, wider.bytes());
  wider.words = memory.data<std::int64_t>();
  clear(backend, wider);
  if (slot.block.words != nullptr) {
    backend.run(Absorb{wider, slot.block});
    backend.wait();
  }
  slot.memory = std::move(memory);
  slot.block = wider;
  slot.steps = 0;
}

const CellBlock* CellStore::prepare(Backend& backend, Index block, Index copy, const CellFormat& format, Index steps) {
  Slot& slot = slots_[block * layout_.copies + copy];
  const CellFormat both = slot.block.format.united(format);
  if (block < kept_blocks_ && (slot.block.words == nullptr || both != slot.block.format))
    widen(backend, slot, block, both);
  if (block >= kept_blocks_) return nullptr;
  if (slot.steps + steps > steps_between_carries) {
    backend.run(MoveCarries{slot.block});
    slot.steps = 0;
  }
  slot.steps += steps;
  return &slot.block;
}

std::vector<CellBlock> CellStore::copies_of(Index block) const {
  std::vector<CellBlock> copies;
  for (Index i = block * layout_.copies; i < (block + 1) * layout_.copies; ++i) {
    if (slots_[i].block.words != nullptr) copies.push_back(slots_[i].block);
  }
  return copies;
}

void CellStore::keep_at_most(Index blocks) { replace_by(kept_blocks_, blocks, std::ranges::min); }

void CellStore::free_given_up() {
  const Index kept = kept_blocks_;
  if (unfreed_blocks_ <= kept) return;
  for (Index i = kept * layout_.copies, end = unfreed_blocks_.exchange(kept) * layout_.copies; i < end; ++i) {
    const std::scoped_lock held(slots_[i].mutex);
    slots_[i].memory = {};
    slots_[i].block = {};
  }
}

}  // namespace shardrun::cells
