// The stored numbers of one HDF5 data set.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/chunked_array.hpp"
#include "io/plain_array.hpp"

namespace shardrun {

// What a reader should know of a data set's chunks. All zero if it has none.
struct ChunkFacts {
  Index rows = 0;         // the most that one chunk holds
  Index span = 0;         // the most columns from a chunk's first to its last
  Index unwritten = 0;    // how many read as the fill value
  bool has_gaps = false;  // between virtual sources, which read as it too

  template <class Archive>
  void serialize(Archive& archive) {
    archive(rows, span, unwritten, has_gaps);
  }
};

class Dataset {
 public:
  // `path` may end in #member, and may be empty if the file holds one numeric data set.
  Dataset(const std::string& file, const std::string& path, ChunkCache& cache);
  Dataset(Dataset&&) noexcept;
  ~Dataset();

  // The file that was named, and then every file that holds some of the values.
  const std::vector<std::string>& files() const;
  std::string name() const;
  const Shape& shape() const;
  Type type() const;

  std::string path() const;  // with any #member
  // Where there is one, either lets the values be read without this object.
  std::optional<PlainArray> plain_array() const;
  std::optional<ChunkedArray> chunked_array() const;

  // Throws if a filter is missing. It may walk the index of chunks, so callers ask once, before the work.
  ChunkFacts inspect_chunks() const;

  // Empty if there is no such attribute. A long double holds every 64-bit integer.
  std::vector<long double> number_attribute(const char* name) const;
  std::string text_attribute(const char* name) const;

  // In this machine's byte order. Threads may read at once.
  void read(const Region& region, void* to) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardrun
