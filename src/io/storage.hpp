// The files in which a data set's values really lie.
#pragma once

#include "io/hdf5.hpp"

namespace shardrun::h5 {

// The file that holds the data set itself. Behind an external link, it is not the one that was opened.
std::string holder_of(hid_t dataset);

// The holder, external raw files and virtual sources. Throws a Failure naming a virtual source that is absent,
// for which the library would return fill values and report success.
std::vector<std::string> storage_files(hid_t dataset);

}  // namespace shardrun::h5
