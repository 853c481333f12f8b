// Room for the stages through which a chunk is decoded.
#pragma once

#include <span>

#include "kernels/buffer.hpp"

namespace shardrun {

class Workspace {
 public:
  static constexpr Index buffers = 2;

  // Room that does not overlap the previous call's.
  std::span<std::byte> next(Index bytes) {
    std::swap(current_, previous_);
    if (current_.bytes() < bytes) {
      current_ = {};
      current_ = Buffer::host(bytes + bytes / 16);  // stored sizes vary
    }
    return {current_.data(), static_cast<std::size_t>(bytes)};
  }

 private:
  Buffer current_;
  Buffer previous_;
};

}  // namespace shardrun
