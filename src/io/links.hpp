// Follows the names by which one file refers to another.
#pragma once

#include <filesystem>
#include <optional>

#include "io/hdf5.hpp"

namespace shardrun::h5 {

// An external link that leads nowhere.
struct BrokenLink : Failure {
  using Failure::Failure;
};

// A BrokenLink names the file at the end of the links.
Handle open_dataset(hid_t file, const std::string& path);

// Searches where the library does for a file that `holder` names. The environment's `variable` may list more folders.
std::optional<std::filesystem::path> find_linked_file(const std::filesystem::path& name,
                                                      const std::filesystem::path& holder, const char* variable);

// Where the library opens the external raw storage that `holder` names.
std::filesystem::path raw_file_path(const std::filesystem::path& name, const std::filesystem::path& holder);

}  // namespace shardrun::h5
