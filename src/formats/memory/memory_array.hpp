// An array in the caller's memory, on the host or on a GPU.
#pragma once

#include <mutex>

#include "core/region.hpp"
#include "kernels/backend.hpp"

namespace shardrun {

// It owns nothing. The values must stay in place and unchanged while a step runs.
struct MemoryArray {
  const void* data = nullptr;  // the element whose indices are all zero
  Type type = Type::f64;
  Shape shape;
  Shape strides;  // in bytes, and of either sign; empty for row-major order without gaps
  int gpu = -1;   // the device that holds it, or -1 for the host
};

// Threads may read at once.
class MemoryReader {
 public:
  // Throws if the array's description is unsound. An array on a GPU is copied out through `device`, or through a queue
  // that the first read makes.
  MemoryReader(const std::string& name, MemoryArray array, std::unique_ptr<Backend> device = {});

  const MemoryArray& array() const { return array_; }
  // Whether the values lie end to end in row-major order, and are aligned for their type.
  bool is_dense() const;

  // The region is a rectangle of rows and columns that is not empty, and `to` is in host memory.
  void read(const Region& region, void* to) const;

 private:
  void download(std::byte* to, Index bytes, Index offset) const;

  MemoryArray array_;
  mutable std::mutex device_mutex_;
  mutable std::unique_ptr<Backend> device_;
};

}  // namespace shardrun
