// Reads the values of a Zarr array. It keeps no list of the chunk files, so their number costs no memory.
#pragma once

#include <atomic>

#include "formats/stored_array.hpp"
#include "formats/zarr/chunk_files.hpp"
#include "storage/chunk_gather.hpp"
#include "storage/failure.hpp"

namespace shardrun::zarr {

class Reader {
 public:
  // The array's details are its Layout, and the last of its files is its folder.
  Reader(const StoredArray& array, ChunkCache& cache);
  Reader(const Reader&) = delete;
  ~Reader();

  // In this machine's byte order. Threads may read at once.
  void read(const Region& region, void* to) const;

 private:
  struct OpenChunk {
    const File& file;  // until this thread finds another chunk
    Range bytes;
  };

  File open(Index file) const;
  std::optional<OpenChunk> find(Index chunk) const;
  bool copy_directly(Index chunk, const StridedCopy& block) const;
  void decode(Index chunk, Workspace& workspace, std::byte* to) const;
  Failure bad_chunk(Index chunk, const File& file, std::string_view cause) const;

  const StoredArray& array_;
  const InputFile& folder_;
  ChunkCache& cache_;
  Layout layout_;
  Index serial_;  // tells it from other readers, in what a thread remembers
  bool reads_in_place_;
  RecentlyUsed<ShardIndex> indexes_;
  ChunkGather gather_;
  mutable std::atomic<bool> has_checked_folder_;
};

}  // namespace shardrun::zarr
