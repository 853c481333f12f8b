// Finds and fetches the stored bytes of chunks. Threads may call at once.
#pragma once

#include <optional>
#include <unordered_map>

#include "io/chunked_array.hpp"
#include "io/hdf5.hpp"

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

  // Only the axes of the data space count in `grid`. `file` holds the data set.
  ChunkIndex(hid_t dataset, ChunkGrid grid, Index chunk_bytes, const File& file);
  ChunkIndex(const ChunkList& listed, const File& file);

  // Nothing unless the addresses are all known.
  std::optional<ChunkList> list() const;

  bool has_addresses() const { return has_addresses_; }
  bool is_written(Index chunk) const { return written_ == chunks_ || find(chunk); }
  std::optional<StoredChunk> find(Index chunk) const;
  void fetch(Index chunk, StoredChunk& stored, std::byte* to) const;

 private:
  std::optional<StoredChunk> ask_library(Index chunk) const;
  std::vector<hsize_t> start_of(Index chunk) const;

  hid_t dataset_ = H5I_INVALID_HID;
  ChunkGrid grid_;
  const File& file_;
  Index file_bytes_;
  Index chunks_;
  Index written_;
  bool has_addresses_ = false;
  bool knows_all_ = false;
  mutable std::mutex mutex_;  // guards known_, unless knows_all_
  mutable std::unordered_map<Index, StoredChunk> known_;
};

}  // namespace shardrun::h5
