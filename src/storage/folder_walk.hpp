// Visits the files below a folder, in memory that does not grow with their number.
#pragma once

#include <functional>
#include <string>

namespace shardrun {

// `folder` is the descriptor of the folder that holds `name`, and `key` is the file's path from the top.
using EntryVisitor = std::function<void(int folder, const char* name, const std::string& key)>;

// In no particular order. It follows links, and leaves out hidden names. Throws if a folder cannot be read.
void for_each_file_below(const std::string& top, const EntryVisitor& visit);

}  // namespace shardrun
