// Resolves a virtual data set: opens its sources, and checks the mappings against them. The library would keep every
// source open, and would give fill values for one that it cannot open.
#pragma once

#include "formats/hdf5/dataset.hpp"
#include "storage/opener_pool.hpp"

namespace shardrun {

// Replaces the array's layout by its views and sources, and settles its shape and conventions. A collective call.
// The sources share the addresses of chunks that `inspection` allows.
void resolve_virtual(StoredArray& array, const OpenerPool& openers, const Inspection& inspection, ChunkCache& cache);

}  // namespace shardrun
