#include "storage/chunk_gather.hpp"

namespace shardrun {
namespace {

// About one tile. Smaller chunks keep all threads busy without decoding ahead.
constexpr Index small_chunk_bytes = Index{256} << 10;

// No other tile needs this chunk, so it bypasses the cache.
void read_whole_chunk(const ChunkSource& source, Index chunk, const StridedCopy& block) {
  thread_local Workspace workspace;
  if (block.axes.empty()) return source.decode(chunk, workspace, block.to);
  thread_local std::vector<std::byte> decoded(small_chunk_bytes);
  source.decode(chunk, workspace, decoded.data());
  block.copy_from(decoded.data());
}

}  // namespace

void ChunkGather::read(ChunkCache& cache, const Region& region, std::byte* to) const {
  // The cache is locked once for many parts.
  constexpr std::size_t most_parts = 64;
  const bool is_small = source.stage_bytes < small_chunk_bytes;
  const Index ahead = is_small || !decodes_ahead ? 0 : region.is_one_run() ? 1 : source.per_layer;
  std::vector<ChunkPart> parts;
  grid.for_each_block(region, to, value_bytes, element_bytes, [&](Index chunk, const StridedCopy& block) {
    if (copy_directly(chunk, block)) return;
    if (is_small && block.bytes() == source.bytes) return read_whole_chunk(source, chunk, block);
    parts.push_back({chunk, block});
    parts.back().block.from += member_offset;
    if (parts.size() == most_parts) cache.read(source, parts, ahead);
  });
  cache.read(source, parts, ahead);
}

bool has_long_parts(const ChunkGrid& grid, Index chunk_bytes, Index least_bytes) {
  return grid.per_layer() <= small_chunk_bytes / least_bytes || chunk_bytes / grid.shape.front() >= least_bytes;
}

}  // namespace shardrun
