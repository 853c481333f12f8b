// Reads through H5Dread, which knows every layout, type and filter but serves one thread at a time.
#pragma once

#include "io/box.hpp"
#include "io/locate.hpp"
#include "io/storage.hpp"

namespace shardrun::h5 {

class LibraryReader {
 public:
  // It reopens the data set of `located` to size the library's cache of chunks.
  LibraryReader(Located& located, const Storage& storage, Index cache_limit);

  // In the byte order of the element's memory type. Threads may call at once.
  void read(const Region& region, std::byte* to);

 private:
  void reopen_with_cache(bool keep_all);
  void read_run(Range run, std::byte* to) const;
  void read_elements(Range elements, std::byte* to) const;

  Located& located_;
  const Storage& storage_;
  Index cache_limit_;
  Shape extent_;
  Shape finest_chunk_;  // along each axis
  bool keeps_all_ = false;
  std::vector<std::byte> fill_;  // one element, if the library would leave unwritten ones untouched
};

}  // namespace shardrun::h5
