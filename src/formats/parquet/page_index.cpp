#include "formats/parquet/page_index.hpp"

namespace shardrun::parquet {

PageIndex::Pages PageIndex::find(const ReadBytes& read, Index element) const {
  const auto chunk =
      std::ranges::upper_bound(column_.chunks, element, {}, [](const ColumnChunk& one) { return one.elements.end; });
  const PageStart first{chunk->bytes.begin, chunk->elements.begin};
  if (chunk->elements.size() <= least_step_) return {*chunk, first, chunk->elements.end};

  auto& [mutex, starts] = chunks_[chunk - column_.chunks.begin()];
  const std::scoped_lock held(mutex);
  if (starts.empty()) starts.push_back(first);
  if (starts.back().element <= element) extend(read, *chunk, element, starts);
  const auto next = std::ranges::upper_bound(starts, element, {}, &PageStart::element);
  return {*chunk, next[-1], next->element};
}

void PageIndex::extend(const ReadBytes& read, const ColumnChunk& chunk, Index element,
                       std::vector<PageStart>& starts) const {
  // Each walk has a cost to start, so it goes somewhat further than it must.
  const Index goal = element + 32 * least_step_;
  decoder_.walk(read, column_, chunk, starts.back(), [&](PageStart page) {
    if (page.element - starts.back().element >= least_step_) starts.push_back(page);
    return starts.back().element <= goal;
  });
  if (starts.back().element <= goal) starts.push_back({chunk.bytes.end, chunk.elements.end});
}

}  // namespace shardrun::parquet
