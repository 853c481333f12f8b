// What netCDF-4 builds on HDF5's dimension scales: shared dimensions, and default fill values.
#pragma once

#include "formats/hdf5/locate.hpp"
#include "formats/stored_axis.hpp"

namespace shardrun::h5 {

// netCDF stores a dimension that has no coordinates as a data set that is never written.
bool is_bare_dimension(const AttributeSet& attributes);

// `root` has the attributes of the file that holds it.
bool is_netcdf_variable(const Located& located, const AttributeSet& root);

// An unlimited dimension is as long as the longest variable that has it, and each variable stores only what was
// written to it. This is the variable's extent with the lengths of its dimensions.
Shape netcdf_extent_of(const Located& variable);

// One for each axis of the extent.
std::vector<StoredAxis> axes_of(const DataObject& object);

}  // namespace shardrun::h5
