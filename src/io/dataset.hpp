// The stored numbers of one HDF5 data set.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/region.hpp"
#include "kernels/types.hpp"

namespace shardrun {

class Dataset {
 public:
  // `text` is an INPUT. The chunk cache stays within `cache_limit` bytes, or one chunk if that is larger.
  Dataset(const std::string& text, Index cache_limit);
  Dataset(Dataset&&) noexcept;
  ~Dataset();

  // The file that was named, and then every file that holds some of the values.
  const std::vector<std::string>& files() const;
  std::string name() const;
  const Shape& shape() const;
  Type type() const;

  // Empty if there is no such attribute. A long double holds every 64-bit integer.
  std::vector<long double> number_attribute(const char* name) const;
  std::string text_attribute(const char* name) const;

  // Whether the root of the same file has something of this name.
  bool has_sibling(const char* name) const;

  // In this machine's byte order. Threads may read at once.
  void read(const Region& region, void* to) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardrun
