// A file's true name and size, and digests of text.
#pragma once

#include <filesystem>
#include <string>

#include "kernels/portable.hpp"

namespace shardrun {

struct FileStatus {
  std::string path;  // absolute, with no links
  Index bytes = -1;  // if there is no such file

  static FileStatus of(const std::string& file);
};

// A short name for any text, the same in every release.
std::string digest_of(const std::string& text);

}  // namespace shardrun
