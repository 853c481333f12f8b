// How the values of a data set that is not virtual are stored. What cannot be true or cannot be read throws a Failure.
#pragma once

#include "formats/hdf5/filters.hpp"
#include "formats/hdf5/locate.hpp"
#include "storage/chunk_grid.hpp"

namespace shardrun::h5 {

Chunking chunking_of(hid_t dataset, hid_t creation);

enum class StorageKind : std::uint8_t { contiguous, compact, chunked, raw_files };

StorageKind storage_kind(hid_t creation);

struct Storage {
  StorageKind kind = StorageKind::contiguous;
  std::optional<Chunking> chunking;
  std::vector<InputFile> raw_files;
};

Storage storage_of(const Located& located);

// Throws if a chunk needs a filter that is missing.
void check_filters(const Located& located, const ChunkFilters& filters);

// Throws unless unfiltered chunks have their full size, since the library would copy past the end of its buffer. It
// walks the index.
void check_chunk_sizes(const Located& located, const Chunking& chunking, Index written);

}  // namespace shardrun::h5
