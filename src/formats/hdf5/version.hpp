// The version of the HDF5 library that is loaded.
#pragma once

#include <string>

namespace shardrun {

std::string hdf5_version();

}  // namespace shardrun
