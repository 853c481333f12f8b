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

  // From this size on, host() asks for huge pages.
  static constexpr Index huge_bytes = Index{32} << 20;

  // Uninitialised host memory from std::aligned_alloc, aligned for any vector.
  static Buffer host(Index bytes);

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_.get());
  }

  void* release() { return data_.release(); }
  Index bytes() const { return data_ ? bytes_ : 0; }

 private:
  std::unique_ptr<void, Release> data_{nullptr, nullptr};
  Index bytes_ = 0;
};

}  // namespace shardrun
