// Writes the dimensions of an output as netCDF-4 does: each is a data set of its own name, which holds its coordinate
// and is attached to the axes that have it.
#pragma once

#include "formats/hdf5/hdf5.hpp"
#include "formats/hdf5/layout.hpp"

namespace shardrun::h5 {

// Writes a row-major range of a data set of this shape.
void write_values(hid_t dataset, const Shape& shape, Range elements, Type type, const std::byte* values);

// Whether any axis has a name that the operation did not make up. If so every axis gets a dimension, and else none.
bool has_named_axes(const std::vector<DatasetSpec>& datasets);

// The results must exist. Nothing happens if they have dimensions already. The library's lock is released while the
// coordinates are read.
void write_dimensions(Lock& held, hid_t file, const std::vector<DatasetSpec>& results);

}  // namespace shardrun::h5
