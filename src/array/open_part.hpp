// Reads a part's values, unpacked and with the missing ones marked. Threads may share it.
#pragma once

#include "array/part.hpp"

namespace shardrun {

class OpenPart {
 public:
  // Throws if a file is not the one that was described.
  OpenPart(std::shared_ptr<const Part> part, ChunkCache& cache);

  const Part& part() const { return *part_; }

  // A region of the matrix in which the part is stored. `to` has room for the wider of its two types.
  void read(const Region& region, void* to) const;

 private:
  void read_padded(const Region& region, std::byte* to) const;
  void read_stored(const Region& region, std::byte* to) const;

  std::shared_ptr<const Part> part_;
  ArrayReader read_values_;
  ArrayReader read_mask_;
  std::optional<Hyperslab> stored_places_;  // if the part is padded
};

}  // namespace shardrun
