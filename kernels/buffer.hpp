// Owned memory of any kind: host, pinned or device.
#pragma once

#include <memory>

#include "kernels/portable.hpp"

namespace shardrun {

class Buffer {
 public:
  using Release = void (*)(void*);

  Buffer() = default;
  Buffer(void* data, Index bytes, Release release) : data_(data, release), bytes_(bytes) {}

  // Uninitialised host memory, aligned for any vector.
  static Buffer host(Index bytes);

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_.get());
  }

  Index bytes() const { return data_ ? bytes_ : 0; }

 private:
  std::unique_ptr<void, Release> data_{nullptr, nullptr};
  Index bytes_ = 0;
};

}  // namespace shardrun
