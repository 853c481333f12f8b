// Tells where a chunk lies in its file, in the few steps of a search.
//
// HDF5's own calls for that walk the whole index, or list all chunks at once. Its raw read does search, so inputs are
// opened with a driver that can note such a read instead of making it. That rests on two things which HDF5 does not
// document: it hands the caller's buffer to the driver in one read, and has certain words for a chunk that is absent.
#pragma once

#include <optional>

#include "formats/chunked_array.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace shardrun::h5 {

// The access properties that find_chunk() needs of a file. The targets of its links inherit them.
hid_t input_access();

// Whether the library behaves so, as tried once on a file in memory. If not, only H5Dread may read chunks.
// For this and the next, the caller holds the library's lock.
bool can_find_chunks();

// Nothing for a chunk that was never written.
std::optional<StoredChunk> find_chunk(hid_t dataset, const Shape& start);

// Caps the numbers of a damaged index, so that their sum cannot overflow and still lies beyond any file.
StoredChunk stored_chunk(hsize_t bytes, haddr_t address, unsigned mask);

}  // namespace shardrun::h5
