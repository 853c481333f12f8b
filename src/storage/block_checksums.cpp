#include "storage/block_checksums.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

namespace shardrun {
namespace {

std::uint32_t linear_crc(const std::byte* bytes, Index count) { return ~libdeflate_crc32(~0U, bytes, count); }

// The checksum of two parts together, where the second ends `distance` bytes after the first.
std::uint32_t joined_crc(std::uint32_t first, std::uint32_t second, Index distance) {
  return first == 0 ? second : static_cast<std::uint32_t>(crc32_combine(first, second, distance));
}

Index end_of(const Region& block) { return block.first + (block.rows - 1) * block.stride + block.columns; }

// Gives all blocks that are a single run the same form, so that they can be compared.
Region normalized(const Region& block) { return block.is_one_run() ? Region{block.first, 1, block.size(), 0} : block; }

std::optional<Region> stacked(const Region& top, const Region& bottom) {
  if (top.stride == 0 || top.stride != bottom.stride || top.columns != bottom.columns ||
      bottom.first != top.first + top.rows * top.stride)
    return {};
  return Region{top.first, top.rows + bottom.rows, top.columns, top.stride};
}

std::optional<Region> side_by_side(const Region& left, const Region& right) {
  const Index columns = left.columns + right.columns;
  if (left.stride != right.stride || left.rows != right.rows || right.first != left.first + left.columns ||
      (left.rows > 1 && columns > left.stride))
    return {};
  return normalized({left.first, left.rows, columns, left.stride});
}

// `order` must put blocks that `unite` accepts next to each other.
template <class Order, class Unite>
void merge_neighbours(std::vector<BlockChecksum>& list, Order order, Unite unite) {
  std::ranges::sort(list, {}, [&](const BlockChecksum& checksum) { return order(checksum.block); });
  std::vector<BlockChecksum> merged;
  for (const BlockChecksum& next : list) {
    const auto both = merged.empty() ? std::nullopt : unite(merged.back().block, next.block);
    if (!both || both->size() > BlockChecksums::most_block_bytes) {
      merged.push_back(next);
      continue;
    }
    BlockChecksum& last = merged.back();
    last = {*both, joined_crc(last.crc, next.crc, end_of(next.block) - end_of(last.block))};
  }
  list = std::move(merged);
}

}  // namespace

BlockChecksum BlockChecksum::of(const Region& block, const std::byte* bytes) {
  return of(block, max_elements, [&](Range run) { return std::exchange(bytes, bytes + run.size()); });
}

BlockChecksum BlockChecksum::of(const Region& block, Index piece_bytes,
                                const std::function<const std::byte*(Range)>& read) {
  BlockChecksum checksum{block};
  Index end = block.first;
  block.for_each_run([&](Range run, Index) {
    for (Index i = 0; i < run.pieces(piece_bytes); ++i) {
      const Range piece = run.piece(i, piece_bytes);
      checksum.crc = joined_crc(checksum.crc, linear_crc(read(piece), piece.size()), piece.end - end);
      end = piece.end;
    }
  });
  return checksum;
}

void BlockChecksums::add(const BlockChecksum& checksum) {
  if (checksum.block.size() == 0) return;
  const std::scoped_lock held(mutex_);
  list_.push_back({normalized(checksum.block), checksum.crc});
  if (list_.size() >= 2 * merged_size_ + 1024) merged();
}

void BlockChecksums::clear() {
  list_.clear();
  merged_size_ = 0;
}

const std::vector<BlockChecksum>& BlockChecksums::merged() {
  const auto by_strip = [](const Region& block) {
    return std::tuple(block.stride, block.columns, block.first % std::max<Index>(block.stride, 1), block.first);
  };
  const auto by_band = [](const Region& block) { return std::tuple(block.stride, block.rows, block.first); };
  merge_neighbours(list_, by_strip, stacked);
  merge_neighbours(list_, by_band, side_by_side);
  merged_size_ = list_.size();
  return list_;
}

}  // namespace shardrun
