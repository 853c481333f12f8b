// How one Zarr array lies in its files. It is plain data, so ranks can share it.
#pragma once

#include <optional>
#include <string>

#include "storage/chunk_grid.hpp"
#include "storage/codecs.hpp"

namespace shardrun::zarr {

// How the elements of a chunk, or of a shard's index, became bytes.
struct Encoding {
  Shape order;  // the axes from the slowest to the fastest; empty for row-major
  bool is_swapped = false;
  std::vector<Codec> codecs;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(order, is_swapped, codecs);
  }
};

// A shard is a file of several chunks, with an index of their places.
struct Sharding {
  Encoding index;
  bool has_index_first = false;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(index, has_index_first);
  }
};

struct Layout {
  Type type = Type::f64;
  ChunkGrid chunks;  // a scalar counts as one row
  ChunkGrid files;   // the same, unless the array is sharded
  Encoding encoding;
  std::optional<Sharding> sharding;
  std::vector<std::byte> fill;  // one element, in the stored byte order
  // A file is named by the prefix and its place in the grid, with the separator between the numbers.
  std::string key_prefix;
  char separator = '.';
  bool has_numbered_keys = true;  // a scalar's file may be named by the prefix alone

  Index chunk_bytes() const { return count_of(chunks.shape) * size_of(type); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(type, chunks.extent, chunks.shape, files.extent, files.shape, encoding, sharding, fill, key_prefix,
            separator, has_numbered_keys);
  }
};

}  // namespace shardrun::zarr
