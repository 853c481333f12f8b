#include "ops/reduce/quantile/row_stacks.hpp"

#include "core/strided_copy.hpp"
#include "kernels/quantile/tiles.hpp"

namespace shardrun::quantile {

// Tiles mostly end at the same cells in every row. So a band of cells has one stack for the part of a row that begins
// with it, and one for a part that begins within it. Bands that share their stacks push each other out.
RowStacks::RowStacks(Index key_bytes, Index cells, Index row_cells, Index memory)
    : key_bytes_(key_bytes),
      depth_(std::min<Index>(16, memory / key_bytes / std::max<Index>(row_cells, 1))),
      stacks_(depth_ < 2 ? 0 : 2 * (ceil_div(std::min(cells, memory / key_bytes / depth_), band_cells))) {}

KeyBlock RowStacks::take(Worker& worker, Stack& stack) const {
  const Index rows = std::exchange(stack.rows, 0);
  const KeyBlock block{.keys = worker.scratch(Slot::stacked, rows * stack.cells.size() * key_bytes_),
                       .size = rows * stack.cells.size(),
                       .first_cell = static_cast<std::int32_t>(stack.cells.begin),
                       .run = static_cast<std::int32_t>(rows)};
  StridedCopy::of_values(
      0, static_cast<std::byte*>(block.keys), key_bytes_,
      {{stack.cells.size(), key_bytes_, rows * key_bytes_}, {rows, stack.cells.size() * key_bytes_, key_bytes_}})
      .copy_from(stack.memory.data());
  return block;
}

void RowStacks::add(Worker& worker, const View& values, Range cells, const BlockVisit& visit) {
  for (Index band = cells.begin / band_cells; band * band_cells < cells.end; ++band) {
    const Range part = cells.overlap({band * band_cells, (band + 1) * band_cells});
    Stack& stack = stacks_[(2 * band + (part.begin % band_cells == 0 ? 0 : 1)) % stacks_.size()];
    std::unique_lock held(stack.lock);
    const bool is_full = stack.rows == depth_ || stack.cells.begin != part.begin || stack.cells.end != part.end;
    const KeyBlock block = is_full && stack.rows > 0 ? take(worker, stack) : KeyBlock{};
    const Index row_bytes = part.size() * key_bytes_;
    if (stack.memory.bytes() < depth_ * row_bytes) stack.memory = Buffer::host(depth_ * row_bytes);
    View row = values;
    row.data = values.as<std::byte>() + (part.begin - cells.begin) * key_bytes_;
    worker.backend().run(
        MakeKeys{.values = row, .length = part.size(), .keys = stack.memory.data() + stack.rows++ * row_bytes});
    stack.cells = part;
    held.unlock();
    if (block.size > 0) visit(worker, block);
  }
}

void RowStacks::drain(Executor& executor, const BlockVisit& visit) {
  if (std::ranges::all_of(stacks_, [](const Stack& stack) { return stack.rows == 0; })) return;
  executor.for_all(std::ssize(stacks_), [&](Worker& worker, Index i) {
    if (stacks_[i].rows > 0) visit(worker, take(worker, stacks_[i]));
    stacks_[i].memory = {};
  });
}

}  // namespace shardrun::quantile
