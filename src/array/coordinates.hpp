// The names and coordinates of the axes of one data set.
#pragma once

#include "array/part.hpp"
#include "array/schema.hpp"

namespace shardrun {

// In the order of the part's shape.
std::vector<StoredAxis> axes_of(const Part& part, ChunkCache& cache);

// Some values of an axis's coordinate. Gives nothing unless the file has a number for each index of the axis.
std::optional<Coordinate> read_coordinate(const Part& part, std::size_t axis, Range indices, ChunkCache& cache);

}  // namespace shardrun
