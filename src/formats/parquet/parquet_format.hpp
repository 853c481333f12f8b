// Parquet: each column of numbers, or of lists of one length, is an array.
#pragma once

#include "formats/format.hpp"

namespace shardrun {

const InputFormat& parquet_format();

}  // namespace shardrun
