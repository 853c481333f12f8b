// Finds the array that a bare file name stands for, in a file that also has coordinates.
#pragma once

#include "formats/format.hpp"

namespace shardrun {

// The path of an array that an attribute of another one names.
std::string path_beside(const std::string& path, const std::string& name);

// Container::describe(), for which coordinates, their bounds and grid mappings do not count if the request has no path.
DescribedArray describe_data(const Container& container, ArrayRequest request, ChunkCache& cache);

}  // namespace shardrun
