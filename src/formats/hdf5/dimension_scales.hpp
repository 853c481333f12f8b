// Writes the dimensions of an output as netCDF-4 does: each is a data set of its own name, which holds its coordinate
// and is attached to the axes that have it.
#pragma once

#include "core/box.hpp"
#include "formats/hdf5/hdf5.hpp"
#include "formats/hdf5/layout.hpp"

namespace shardrun::h5 {

// The data set's space, with a box of it selected.
Handle box_in(hid_t dataset, const Box& box);

// Whether any axis has a name that the operation did not make up. If so every axis gets a dimension, and else none.
bool has_named_axes(const std::vector<DatasetSpec>& datasets);

// The data sets must exist. Nothing happens if they have dimensions already. The caller holds the library's lock.
void write_dimensions(hid_t file, const std::vector<DatasetSpec>& datasets);

}  // namespace shardrun::h5
