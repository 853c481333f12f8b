// The codes of mini-batches, whole on every rank. As many stay as there is room for.
#pragma once

#include "kernels/kmeans/codes.hpp"
#include "ops/kmeans/points.hpp"
#include "ops/kmeans/schedule.hpp"

namespace shardrun::kmeans {

class BatchCache {
 public:
  BatchCache(Points& points, const Schedule& schedule, Coding coding);

  static Index batch_bytes(const Schedule& schedule, Coding coding) {
    return round_up(schedule.batching().slots() * coding.row_bytes(), 256);
  }
  // How many different batches training takes. The first step takes batch 1, since batch 0 gave the centroids.
  static Index batches_used(const Schedule& schedule) {
    return std::min(schedule.batching().per_pass, schedule.steps() + 1);
  }

  // Batches are counted on from one pass to the next. A collective call, whose result lasts until the next.
  Codes batch(Index number);

 private:
  Codes codes_at(Index place) const;
  void load(Range batches);
  void gather(Range batches);

  Points& points_;
  const Batching& batching_;
  Coding coding_;
  Index last_;  // the last number that a step takes
  Index batch_bytes_;
  Index capacity_;
  Buffer memory_;
  Range held_;
};

}  // namespace shardrun::kmeans
