// Tells where a chunk lies in its file, in the few steps of a search.
//
// HDF5's own calls for that walk the whole index, or list all chunks at once. Its raw read does search, so inputs are
// opened with a driver that can note such a read instead of making it.
#pragma once

#include <optional>

#include "formats/chunked_array.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace shardrun::h5 {

// The access properties that find_chunk() needs of a file. The targets of its links inherit them.
hid_t input_access();

// Nothing for a chunk that was never written. The caller holds the library's lock.
std::optional<StoredChunk> find_chunk(hid_t dataset, const Shape& start);

// Absurd numbers stay absurd, and positive.
StoredChunk stored_chunk(hsize_t bytes, haddr_t address, unsigned mask);

}  // namespace shardrun::h5
