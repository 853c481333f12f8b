// Reads the values of a stored array, in this machine's byte order.
#pragma once

#include "formats/hdf5/dataset.hpp"

namespace shardrun {

// Threads may call it at once.
using ArrayReader = std::function<void(const Region& region, void* to)>;

// Both throw if a file is not the one that was described. The array must outlast the reader.
ArrayReader open_array(const StoredArray& array, ChunkCache& cache);
Dataset reopen(const StoredArray& array, ChunkCache& cache);

}  // namespace shardrun
