// Moves rows between the exact sums of clusters, which all threads share.
#pragma once

#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/kmeans/sums.hpp"

namespace shardrun::cpu {

// Adds up one batch's moves in private, so that the shared words of a cluster are touched once.
class Ledger {
 public:
  void open(const Batch& batch, const ClusterSums& sums);
  void record(Move move) { moves_.push_back(move); }
  // Worth calling while the recorded rows are still in the cache.
  void catch_up();
  void close();

 private:
  // The private sums of one cluster, in whole cache lines: limbs by column, the limbs of its weight, and its size.
  Index account_words() const { return round_up(sums_.words_per_cluster() + sums_.format.limbs + 1, 8); }
  std::int64_t* account(Index number) const { return accounts_.data<std::int64_t>() + number * account_words(); }
  // If not, one account serves each cluster in turn.
  bool has_all_accounts() const { return sums_.k * account_words() <= 1 << 15; }

  template <class Entries>
  void enter(Entries for_each_entry);
  void pay_in(std::int64_t* words, Label label) const;

  Batch batch_;
  ClusterSums sums_;
  std::vector<Move> moves_;
  Index entered_ = 0;
  Buffer accounts_;  // zero between batches
};

}  // namespace shardrun::cpu
