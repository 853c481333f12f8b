// Finds the stored bytes of chunks. Threads may call at once.
#pragma once

#include <atomic>
#include <optional>
#include <shared_mutex>
#include <unordered_map>

#include "formats/chunked_array.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace shardrun::h5 {

// These two walk the index.
Index count_written_chunks(hid_t dataset);
// Calls visit(first element, chunk) until it returns false. Before HDF5 1.14, n chunks cost n^2 steps.
void for_each_written_chunk(hid_t dataset, const std::function<bool(const Shape&, const StoredChunk&)>& visit);

class ChunkIndex {
 public:
  // Every rank holds the lists of every file. With more chunks than this, opening the file again costs little beside
  // them.
  static constexpr Index most_listed = 256;

  // Only the axes of the data space count in `grid`. Unless the `written` chunks have been counted, the index is never
  // walked, and each chunk is looked up when it is needed.
  ChunkIndex(hid_t dataset, ChunkGrid grid, Index file_bytes, std::optional<Index> written);
  explicit ChunkIndex(const ChunkList& listed);

  ChunkList list() const;

  bool is_written(Index chunk) const { return written_ == chunks_ || find(chunk); }
  std::optional<StoredChunk> find(Index chunk) const;

 private:
  std::optional<StoredChunk> recall(Index chunk) const;
  std::optional<StoredChunk> ask_library(Index chunk) const;

  hid_t dataset_ = H5I_INVALID_HID;
  ChunkGrid grid_;
  Index file_bytes_;
  Index chunks_;
  Index written_;  // negative if unknown
  bool knows_all_ = false;
  mutable std::atomic<Index> credit_ = 0;  // lookups ahead that the reads so far have earned
  mutable std::shared_mutex mutex_;        // guards known_, unless knows_all_
  mutable std::unordered_map<Index, StoredChunk> known_;
};

}  // namespace shardrun::h5
