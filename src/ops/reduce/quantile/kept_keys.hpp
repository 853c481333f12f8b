// The keys that one pass keeps on the device, from which the quantiles are then selected.
//
// Each rank keeps what it has read. At the end each bucket goes to one rank, so a key travels at most once.
#pragma once

#include "ops/reduce/quantile/buckets.hpp"

namespace shardrun::quantile {

class KeptKeys {
 public:
  // Takes the quantiles of some cells, one quantile after another, and their counts of values. Both are on the device.
  using Store = std::function<void(Worker&, Range cells, const double* quantiles, const std::int64_t* counts)>;
  // About how much will be kept for the cells before this one. It never falls.
  using KeysBefore = std::function<Index(Index cell)>;

  // `memory` is what a rank has for the keys and for selecting among them.
  KeptKeys(Executor& executor, Index key_bytes, Index cells, Index quantiles, const KeysBefore& keys_before,
           Index memory);

  // How many keys fit `memory`, where every key has its cell beside it or none has.
  static Index capacity(Index memory, Index key_bytes, bool are_scattered);
  // The room that a bucket takes while it is sent, received and sorted, as a multiple of its keys.
  static Index copies(const Executor& executor) { return executor.world().size() > 1 ? 6 : 1; }
  // A cell with more keys than this needs that room beyond the capacity.
  static Index longest_cheap_cell(const Executor& executor, Index key_bytes, Index memory);

  // Threads may call at once.
  void add(Worker& worker, const KeyBlock& block);

  // What this rank has kept.
  Index bytes() const { return bytes_; }
  // The keys of all ranks as bytes, on the root. A collective call.
  std::string save();
  // Gives the root what was saved.
  void restore(std::string saved);

  // With `brackets`, only the candidates were kept. A collective call.
  void select(const std::vector<double>& fractions, Brackets brackets, const Store& store);

 private:
  struct Shelf {
    std::vector<KeyBlock> blocks;
    KeyBlock open;   // the block that scattered keys are added to,
    Index room = 0;  // and how many more it takes
  };

  // Packed blocks on the host.
  using Parcels = std::vector<std::span<std::byte>>;

  std::byte* allocate(Backend& backend, Index bytes);
  void append(Backend& backend, Shelf& shelf, const KeyBlock& part);
  std::vector<KeyBlock> blocks_of(Index bucket) const;
  Index packed_bytes(Index bucket) const;
  void pack(Backend& backend, Index bucket, std::byte* to) const;
  std::vector<Parcels> exchange(Range round);

  Executor& executor_;
  Index key_bytes_;
  Buckets buckets_;
  std::vector<Shelf> shelves_;  // one for each bucket
  Index slab_bytes_;
  Index open_size_;
  std::mutex slabs_lock_;
  std::vector<Buffer> large_blocks_;
  std::vector<Buffer> slabs_;  // of smaller ones
  Index slab_used_ = 0;
  Index bytes_ = 0;
  Buffer sent_;
  Buffer received_;
};

}  // namespace shardrun::quantile
