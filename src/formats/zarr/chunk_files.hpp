// The files that hold an array's chunks: their names, and the indexes of those that are shards.
#pragma once

#include "formats/zarr/layout.hpp"
#include "storage/file.hpp"

namespace shardrun::zarr {

// Files are numbered in row-major order. A key is a file's path from the array's folder.
std::string key_of(const Layout& layout, Index file);
// no_index if no chunk of the array has that key.
Index file_with_key(const Layout& layout, const std::string& key);

struct ChunkPlace {
  Index file = 0;
  Index slot = 0;  // in the index of a shard
};

ChunkPlace place_of(const Layout& layout, Index chunk);

class ShardIndex {
 public:
  // Damage throws a Failure.
  ShardIndex(const Layout& layout, const File& shard);

  static Index bytes_for(const Layout& layout);

  // The chunk's bytes in the shard, or nothing if it was never written.
  std::optional<Range> find(Index slot) const;
  // Those within the array, which may have shrunk since they were written.
  Index count_written(const Layout& layout, Index file) const;

 private:
  std::vector<std::uint64_t> entries_;  // an offset and a size for each slot
};

}  // namespace shardrun::zarr
