// Reads chunks through the cache. All threads decode those whose filters we can undo ourselves.
#pragma once

#include "formats/hdf5/chunk_index.hpp"
#include "formats/hdf5/locate.hpp"
#include "formats/hdf5/storage.hpp"
#include "storage/chunk_gather.hpp"

namespace shardrun::h5 {

// All but the list.
ChunkedArray describe_chunks(const Located& located, const Chunking& chunking);

class ChunkReader {
 public:
  // Fills a chunk's room with the elements of its box, whether or not it was written.
  using Decoder = std::function<void(const Box& box, std::byte* to)>;

  ChunkReader(ChunkedArray array, std::shared_ptr<const File> holder, std::unique_ptr<const ChunkIndex> index,
              ChunkCache& cache);
  ChunkReader(ChunkedArray array, Decoder decoder, ChunkCache& cache);
  ChunkReader(const ChunkReader&) = delete;

  // In the stored byte order. Threads may read at once.
  void read(const Region& region, std::byte* to) const { gather_.read(cache_, region, to); }

 private:
  StoredChunk find(Index chunk) const;
  void decode(Index chunk, Workspace& workspace, std::byte* to) const;
  const std::byte* fetch(Index chunk, Workspace& workspace, std::byte* to) const;
  bool copy_directly(Index chunk, const StridedCopy& block) const;

  ChunkedArray array_;
  const Chunking& chunking_ = array_.chunking;
  ChunkCache& cache_;
  std::shared_ptr<const File> file_;
  std::unique_ptr<const ChunkIndex> index_;
  Decoder decoder_;  // in place of the last two
  Index member_bytes_;
  bool reads_in_place_ = false;
  ChunkGather gather_;
};

}  // namespace shardrun::h5
