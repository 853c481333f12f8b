// The formats that have a header, and then values as they lie in memory: .npy, safetensors, vectors and netCDF-3.
#pragma once

#include "formats/format.hpp"

namespace shardrun {

const InputFormat& plain_format();

}  // namespace shardrun
