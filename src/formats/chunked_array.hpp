// Chunks described in plain data. With their addresses listed too, they can be read without HDF5, which spares a job of
// many short files from opening each again under the library's lock.
#pragma once

#include <optional>

#include "kernels/types.hpp"
#include "storage/chunk_cache.hpp"
#include "storage/chunk_grid.hpp"

namespace shardrun {

struct ChunkFilter {
  int id = 0;
  std::string name;
  Index parameter = 0;  // the first one

  template <class Archive>
  void serialize(Archive& archive) {
    archive(id, name, parameter);
  }
};

// In the order of writing. Bit i of a chunk's mask says that it skipped filter i.
using ChunkFilters = std::vector<ChunkFilter>;

// How a data set is cut into chunks.
struct Chunking {
  ChunkGrid grid;
  Index bytes = 0;  // of one chunk, decoded
  ChunkFilters filters;
};

struct StoredChunk {
  Index bytes = 0;
  Index address = 0;
  std::uint32_t mask = 0;  // of the filters that it skipped

  template <class Archive>
  void serialize(Archive& archive) {
    archive(bytes, address, mask);
  }
};

using ChunkList = std::vector<std::optional<StoredChunk>>;  // by chunk number

struct ChunkedArray {
  std::string name;   // FILE:/path#member
  std::string table;  // FILE:/path
  Chunking chunking;
  Type type = Type::f64;
  Index values = 1;  // of each element
  Index member_offset = 0;
  bool is_swapped = false;
  bool filters_edges = true;
  std::vector<std::byte> fill;  // one element, or one byte if they are all alike
  ChunkList listed;

  // For a listed array: a function that reads in this machine's byte order, and that threads may call at once.
  std::function<void(const Region&, void*)> reader(std::shared_ptr<const File> holder, ChunkCache& cache) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, table, chunking.grid.extent, chunking.grid.shape, chunking.bytes, chunking.filters, type, values,
            member_offset, is_swapped, filters_edges, fill, listed);
  }
};

}  // namespace shardrun
