// HDF5, and what netCDF-4, MATLAB and pandas build on it.
#pragma once

#include "formats/format.hpp"

namespace shardrun {

const InputFormat& hdf5_format();

}  // namespace shardrun
