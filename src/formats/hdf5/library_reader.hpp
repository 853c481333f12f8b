// Reads through H5Dread, which knows every type and filter but serves one thread at a time.
#pragma once

#include "formats/hdf5/chunk_reader.hpp"

namespace shardrun::h5 {

class LibraryReader {
 public:
  LibraryReader(const Located& located, const std::optional<Chunking>& chunking, ChunkCache& cache);
  LibraryReader(const LibraryReader&) = delete;

  // In the byte order of the element's memory type. Threads may call at once.
  void read(const Region& region, std::byte* to) const;

 private:
  void read_run(Range run, std::byte* to) const;
  // Puts the elements of a box at the start of each axis of an array of this shape.
  void read_box(const Box& box, const Shape& shape, std::byte* to) const;
  void read_in_memory_type(const Box& box, const Shape& shape, std::byte* to) const;

  const Located& located_;
  // Chunks of records that need no conversion are read whole, so that the readers of several members can share them.
  bool reads_records_;
  hid_t memory_type_;
  std::vector<std::byte> fill_;  // one element, if the library would leave unwritten ones untouched
  std::optional<ChunkReader> chunks_;
};

}  // namespace shardrun::h5
