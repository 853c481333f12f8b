// Zarr 2 and 3, in a folder of the local file system.
#pragma once

#include "formats/format.hpp"

namespace shardrun {

const InputFormat& zarr_format();

}  // namespace shardrun
