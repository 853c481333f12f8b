// The set of whole numbers that the workers of all ranks have seen.
//
// Most keys lie close together, and each worker marks those in a bitmap of its own. The others go to a hash table that
// the workers share.
#pragma once

#include <deque>
#include <mutex>

#include "engine/executor.hpp"

namespace shardrun::cells {

class KeySet {
 public:
  // The bitmaps have `bits` bits, and lie around `typical`. Both must be the same on every rank.
  KeySet(Executor& executor, std::int64_t typical, Index bits);

  // Threads may call at once.
  void add(const Worker& worker, std::span<const std::int64_t> keys);
  // Whether this worker has added every key from `least` to `greatest`. It may say no though it has.
  bool has_all(const Worker& worker, std::int64_t least, std::int64_t greatest) const;
  // In rising order. A collective call.
  std::vector<std::int64_t> take();

 private:
  struct Marks {
    Buffer bitmap;
    Range words{no_index, 0};          // that may have a bit set
    std::vector<std::int64_t> recent;  // outside the bitmap, by their hashes, which spares most visits of the table
    std::vector<std::vector<std::int64_t>> outside;  // for each part of the table
  };
  // Open addressing. The first key of the bitmap marks a free place.
  struct TablePart {
    std::mutex mutex;
    std::vector<std::int64_t> places;
    Index used = 0;
  };

  void insert(TablePart& part, std::span<const std::int64_t> keys) const;
  std::vector<std::int64_t> take_marked();
  std::vector<std::int64_t> take_table();

  Executor& executor_;
  std::int64_t first_;
  std::uint64_t bits_;
  std::vector<Marks> by_worker_;
  std::deque<TablePart> table_;
};

}  // namespace shardrun::cells
