#include "ops/reduce/quantile/tile_keys.hpp"

#include "kernels/quantile/tiles.hpp"

namespace shardrun::quantile {
namespace {

// The most values in a dense block: the last neighbouring axes that are kept, by the longest neighbouring axes that are
// reduced and along which the key does not vary.
Index dense_block_size(const cells::Reduction& reduction) {
  const Shape& shape = reduction.data.shape();
  Index kept = 1;
  Index longest = 1;
  Index kept_run = 1;
  Index reduced_run = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] <= 1) continue;
    const bool has_keys = reduction.key != nullptr && reduction.key->shape()[axis] > 1;
    kept_run = reduction.is_reduced[axis] ? 1 : kept_run * shape[axis];
    reduced_run = reduction.is_reduced[axis] && !has_keys ? reduced_run * shape[axis] : 1;
    if (!reduction.is_reduced[axis]) kept = kept_run;
    longest = std::max(longest, reduced_run);
  }
  return kept * longest;
}

}  // namespace

TileKeys::TileKeys(const cells::Reduction& reduction, bool on_gpu)
    : type_(float_kernel_type(reduction.data.type())),
      are_scattered_(dense_block_size(reduction) <
                     std::min<Index>(on_gpu ? 1 << 16 : 1 << 10, count_of(reduction.data.shape()))) {}

void TileKeys::begin(const cells::CellBox& box, Index most, Index memory) {
  most_ = most;
  stacks_.emplace(key_bytes(), most, std::min(most, box.kept.size()), memory);
}

void TileKeys::for_each_block(Worker& worker, const cells::CellTile& tile, const BlockVisit& visit) {
  const Index size = tile.values.size();
  if (size == 0) return;
  if (!are_scattered_) return visit_dense(worker, tile, visit);
  const KeyBlock block = scratch_block(worker, Slot::keys, key_bytes(), size);
  worker.backend().run(MakeKeys{.values = tile.values, .length = size, .keys = block.keys});
  worker.backend().run(NumberCells{.tile = tile, .most = most_, .numbers = block.cells});
  visit(worker, block);
}

// A block runs across neighbouring cells and along one reduced axis, for as long as the group stays the same.
void TileKeys::visit_dense(Worker& worker, const cells::CellTile& tile, const BlockVisit& visit) {
  Backend& backend = worker.backend();
  cells::CellTile outer = tile;
  const std::span axes(outer.axis, outer.axes);
  const auto take_best = [&](auto merit) {
    cells::TileAxis& best = *std::ranges::max_element(axes, {}, merit);
    return merit(best) > 0 ? std::exchange(best, {}) : cells::TileAxis{};
  };
  const cells::TileAxis across = take_best([](const cells::TileAxis& axis) { return axis.step.cell == 1 ? 1 : 0; });
  const cells::TileAxis along = take_best([](const cells::TileAxis& axis) -> Index {
    if (!axis.is_reduced() || axis.length == 1) return 0;
    return axis.has_keys() ? 1 : axis.length;
  });
  if (tile.groups != nullptr) {
    const Index last_key = tile.offsets_of(tile.values.size() - 1).key;
    outer.groups = worker.download(tile.groups, last_key + 1).data();
  }

  void* keys = worker.scratch(Slot::keys, across.length * along.length * key_bytes());
  for (Index i = 0; i < tile.values.size() / (across.length * along.length); ++i) {
    const cells::Offsets first = outer.offsets_of(i);
    for (Index begin = 0, end = 0; begin < along.length; begin = end) {
      const Index cell = outer.cell_at(first.moved(along.step, begin));
      end = along.has_keys() ? begin + 1 : along.length;
      while (end < along.length && outer.cell_at(first.moved(along.step, end)) == cell) ++end;
      if (cell == cells::left_out || cell >= most_) continue;
      const Index lines = std::min(across.length, most_ - cell);
      const auto values_from = [&](Index step) {
        View values = tile.values;
        values.data = values.as<std::byte>() + first.moved(along.step, step).value * key_bytes();
        return values;
      };
      if (across.step.value == 1 && stacks_->takes(end - begin, lines)) {
        for (Index step = begin; step < end; ++step)
          stacks_->add(worker, values_from(step), {cell, cell + lines}, visit);
        continue;
      }
      backend.run(MakeKeys{.values = values_from(begin),
                           .lines = lines,
                           .line_stride = across.step.value,
                           .length = end - begin,
                           .stride = along.step.value,
                           .keys = keys});
      visit(worker, {.keys = keys,
                     .size = lines * (end - begin),
                     .first_cell = static_cast<std::int32_t>(cell),
                     .run = static_cast<std::int32_t>(end - begin)});
    }
  }
}

}  // namespace shardrun::quantile
