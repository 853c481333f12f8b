// What a file holds.
#pragma once

#include <string>

#include "core/region.hpp"

namespace shardrun {

// One numeric data set or compound member of a file, as `info` shows it.
struct Listed {
  std::string path;    // with any #member
  Shape chunk_shape;   // empty unless chunked
  std::string layout;  // contiguous, compact, chunked, virtual, external or records; empty if it cannot be opened
  std::vector<std::string> filters;
};

std::vector<Listed> list_datasets(const std::string& file);

// For a message: the first names, and how many more there are.
std::string name_list(std::vector<std::string> names);

}  // namespace shardrun
