// Reads a list of texts of variable length, as the codec vlen-utf8 stores them.
#pragma once

#include "formats/stored_array.hpp"

namespace shardrun::zarr {

// The array is described as for a Reader. Empty if its texts take too much room, or are damaged.
std::vector<std::string> read_varying_texts(const StoredArray& array);

}  // namespace shardrun::zarr
