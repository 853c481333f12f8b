// An INPUT as operations see it: a matrix of unpacked values, some of which may be missing.
#pragma once

#include "io/packing.hpp"

namespace shardrun {

// What to do with a NaN that the file does not declare missing.
enum class NanPolicy : std::uint8_t { propagate, skip, error };

struct ReadOptions {
  NanPolicy nan = NanPolicy::propagate;
  bool raw = false;
  Index cache_limit = 0;
};

class Input {
 public:
  Input(const std::string& text, const ReadOptions& options);

  const std::vector<std::string>& files() const { return dataset_.files(); }
  std::string name() const { return dataset_.name(); }
  const Shape& shape() const { return dataset_.shape(); }
  Index rows() const { return rows_of(shape()); }
  Index columns() const { return columns_of(shape()); }
  Type type() const { return packing_.type(); }
  Missing missing() const { return packing_.missing(); }

  bool has_sibling(const char* name) const { return dataset_.has_sibling(name); }

  // Threads may read at once.
  View read(const Region& region, void* to) const;

 private:
  std::unique_ptr<ChunkCache> cache_;
  Dataset dataset_;
  Packing packing_;
  NanPolicy nan_;
};

// "row 3", or "row 3, column 1" if there are several columns.
std::string describe_place(const Shape& shape, Index element);

}  // namespace shardrun
