// Where an operation's results go: an HDF5 file, or memory.
#pragma once

#include <functional>
#include <span>

#include "formats/hdf5/layout.hpp"

namespace shardrun {

class Backend;
class Results;

// A rank's part of so many rows: its own, if `shard_bounds` divides that many among the ranks, or else an even share.
inline Range rows_of_shard(Index rows, const std::vector<Index>& shard_bounds, int rank, int ranks) {
  if (shard_bounds.empty() || shard_bounds.back() != rows) return Range{0, rows}.share(rank, ranks);
  return {shard_bounds[rank], shard_bounds[rank + 1]};
}

// One data set that an operation produces.
struct Target {
  DatasetSpec spec;
  bool by_column = false;  // its values belong to the input's columns, not its rows
  bool of_model = false;   // they belong to neither, as centroids do
  bool written = true;     // it goes to the sink; such targets come first
  bool printed = false;    // its values are also kept for Results::collect()
  // Set by Results::declare().
  Results* results = nullptr;
  std::size_t number = 0;

  // Declares the usual _FillValue if values may be missing.
  static Target of(std::string name, Type type, Shape shape, bool may_be_missing = false);

  // Otherwise it is combined from all the rows.
  bool follows_rows() const { return !by_column && !of_model && !spec.shape.empty(); }
  // " at row 3", or nothing for a scalar.
  std::string describe(Index element) const;
  // Throws, naming the place, unless two runs gave the same bits for some of its elements.
  void require_same(Range elements, const std::byte* first, const std::byte* second) const;
};

// Every call is collective, except for the two that write and place_of().
class Sink {
 public:
  virtual ~Sink() = default;

  // Makes room for the targets, in place of any earlier ones. `shard_bounds` has each rank's first row of the input
  // and the end, if the ranks hold rows of their own.
  virtual void declare(std::span<const Target> targets, const std::vector<Index>& shard_bounds) = 0;

  // Any rank may write any region, and threads may write at once.
  virtual void write(const Target& target, const Region& region, const std::byte* values) = 0;
  // The same from a GPU's memory. If it returns false, the values must come through the host instead.
  virtual bool write_from_gpu(const Target& /*target*/, const Region& /*region*/, const std::byte* /*values*/,
                              Backend& /*backend*/) {
    return false;
  }
  // Where a kernel on the host or the GPU may put a region's values itself, which then need no write. Null if nowhere.
  virtual std::byte* place_of(const Target& /*target*/, const Region& /*region*/, bool /*on_gpu*/) { return nullptr; }

  // From here on everything is written a second time, and the sink fails if a bit differs.
  virtual void start_verifying() = 0;

  // Makes the results whole and visible. `drop_checkpoint` runs as late as it can.
  virtual void commit(Attributes attributes, const std::function<void()>& drop_checkpoint) = 0;
};

}  // namespace shardrun
