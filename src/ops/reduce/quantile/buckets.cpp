#include "ops/reduce/quantile/buckets.hpp"

namespace shardrun::quantile {

KeyBlock scratch_block(Worker& worker, int slot, Index key_bytes, Index size) {
  std::byte* room = worker.scratch(slot, size * (key_bytes + 4));
  return {.keys = room, .cells = reinterpret_cast<std::int32_t*>(room + size * key_bytes), .size = size};
}

Buckets::Buckets(Index key_bytes, std::vector<Index> bounds)
    : key_bytes_(key_bytes), bounds_(std::move(bounds)), locks_(size()) {}

std::vector<Index> Buckets::for_sharing(const Executor& executor, Index cells) {
  const Index buckets = std::min<Index>(cells, 32 * executor.budget().workers);
  std::vector<Index> bounds(buckets + 1, cells);
  for (Index i = 0; i < buckets; ++i) bounds[i] = Range{0, cells}.share(i, buckets).begin;
  return bounds;
}

void Buckets::for_each_part(Worker& worker, const KeyBlock& block, const Visit& visit) {
  if (block.size == 0) return;
  const Visit locked = [&](Index bucket, const KeyBlock& part) {
    const std::scoped_lock held(locks_[bucket]);
    visit(bucket, part);
  };
  block.is_dense() ? visit_dense(block, locked) : visit_scattered(worker, block, locked);
}

void Buckets::visit_dense(const KeyBlock& block, const Visit& visit) const {
  const Range covered{block.first_cell, block.first_cell + block.size / block.run};
  for (Index bucket = std::ranges::upper_bound(bounds_, covered.begin) - bounds_.begin() - 1;
       bounds_[bucket] < covered.end; ++bucket) {
    const Range both = covered.overlap(cells_of(bucket));
    visit(bucket, {.keys = static_cast<std::byte*>(block.keys) + (both.begin - covered.begin) * block.run * key_bytes_,
                   .size = both.size() * block.run,
                   .first_cell = static_cast<std::int32_t>(both.begin),
                   .run = block.run});
  }
}

void Buckets::visit_scattered(Worker& worker, const KeyBlock& block, const Visit& visit) {
  Backend& backend = worker.backend();
  std::call_once(has_table_, [&] {
    std::vector<std::uint16_t> table;
    table.reserve(bounds_.back());
    for (Index bucket = 0; bucket < size(); ++bucket) table.resize(bounds_[bucket + 1], bucket);
    bucket_of_cell_ = copy_to_device(backend, table);
  });
  const KeyBlock to = scratch_block(worker, Slot::sorted, key_bytes_, block.size);
  const auto [sizes, ends] =
      sort_blocks(worker, key_bytes_, {&block, 1}, bucket_of_cell_.data<std::uint16_t>(), {0, size()}, to);
  const std::vector<std::int64_t> on_host = copy_to_host(backend, sizes, ends + size() - sizes);
  // Workers that start at different buckets seldom wait for each other.
  const auto start = static_cast<Index>(worker.number() * 0x9e3779b1 % size());
  for (Index i = 0; i < size(); ++i) {
    const Index bucket = (start + i) % size();
    const Index count = on_host[bucket];
    const Index first = on_host[size() + bucket] - count;
    if (count > 0)
      visit(bucket,
            {.keys = static_cast<std::byte*>(to.keys) + first * key_bytes_, .cells = to.cells + first, .size = count});
  }
}

Sorted sort_blocks(Worker& worker, Index key_bytes, std::span<const KeyBlock> blocks,
                   const std::uint16_t* bucket_of_cell, Range places, const KeyBlock& to) {
  Backend& backend = worker.backend();
  auto* total = worker.scratch<std::int64_t>(Slot::cursors, 1 + 2 * places.size());
  const Sorted sorted{.sizes = total + 1, .ends = total + 1 + places.size()};
  backend.fill(total, 0, 8 * (1 + places.size()));
  const auto step = [&](std::int64_t* cursors, const KeyBlock& room) {
    for (const KeyBlock& block : blocks)
      backend.run(OverBlock<SortStep>{key_bytes, block, {bucket_of_cell, places.begin, cursors, room}});
  };
  step(sorted.sizes, {});
  backend.run(Allot{sorted.sizes, places.size(), sorted.ends, total});
  step(sorted.ends, to);
  return sorted;
}

}  // namespace shardrun::quantile
