// Decoded chunks, shared by all the data sets of a rank.
#pragma once

#include <filesystem>

#include "kernels/portable.hpp"

namespace shardrun {

class ChunkCache {
 public:
  // Stays within `limit` bytes, or one chunk if that is larger.
  ChunkCache(Index limit, std::filesystem::path scratch_folder)
      : limit_(limit), scratch_folder_(std::move(scratch_folder)) {}

  Index limit() const { return limit_; }

 private:
  Index limit_;
  std::filesystem::path scratch_folder_;
};

}  // namespace shardrun
