// Gathers regions of a chunked array from its chunks, whatever format stores them.
#pragma once

#include "storage/chunk_cache.hpp"
#include "storage/chunk_grid.hpp"

namespace shardrun {

struct ChunkGather {
  ChunkGrid grid;  // of values
  Index value_bytes = 0;
  Index element_bytes = 0;  // from one element of a chunk to the next
  Index member_offset = 0;  // within an element in the cache
  bool decodes_ahead = true;
  ChunkSource source;
  // Fills the block and returns true if its chunk needs no decoding, as one that is absent or uncompressed may not.
  std::function<bool(Index chunk, const StridedCopy& block)> copy_directly;

  // Threads may call at once.
  void read(ChunkCache& cache, const Region& region, std::byte* to) const;
};

// Whether a tile of whole rows takes at least `least_bytes` of each chunk that it crosses. Uncompressed chunks are then
// cheaper to read in parts than to cache.
bool has_long_parts(const ChunkGrid& grid, Index chunk_bytes, Index least_bytes);

}  // namespace shardrun
