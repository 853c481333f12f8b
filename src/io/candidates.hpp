// The data sets of a file that an INPUT could name.
#pragma once

#include <functional>

#include "io/hdf5.hpp"

namespace shardrun::h5 {

// netCDF stores a dimension that has no coordinates as a data set that is never written.
bool is_bare_dimension(hid_t dataset);

// Calls visit(path as an INPUT spells it, data set) for every numeric data set and compound member. Returns why the
// first broken link or damaged data set cannot be opened, if there is one.
std::string for_each_candidate(hid_t file, const std::function<void(const std::string&, hid_t)>& visit);

}  // namespace shardrun::h5
