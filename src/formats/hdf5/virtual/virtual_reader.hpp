// Reads a resolved virtual data set from its sources, of which only a few are open at a time.
#pragma once

#include "formats/format.hpp"

namespace shardrun {

class VirtualReader {
 public:
  VirtualReader(const StoredArray& array, ChunkCache& cache);

  // Threads may read at once.
  void read(const Region& region, void* to) const { read_view(0, region, static_cast<std::byte*>(to)); }

 private:
  // A mapping, ready for use.
  struct Route {
    Index source;
    Index view;
    Type source_type;
    Hyperslab from;
    Hyperslab to;
  };

  // The routes of one view, with an index of the places that they fill.
  struct Routes {
    std::vector<Route> in_order;
    std::vector<Index> by_first_place;
    std::vector<Index> reach;  // the last place that any of those so far fills, and one more

    // In order, since a later mapping covers an earlier one.
    std::vector<Index> that_may_fill(Range places) const;
  };

  struct OpenSource {
    std::shared_ptr<const StoredArray> array;
    ArrayReader read;
  };

  class Transfer;

  void read_view(Index number, const Region& region, std::byte* to) const;
  ArrayReader open_source(const Route& route) const;

  const StoredArray& array_;
  ChunkCache& cache_;
  std::vector<Routes> routes_;  // by view
  PackedList<StoredArray>::Lookup sources_;
  RecentlyUsed<OpenSource> open_;
};

}  // namespace shardrun
