// The sums over a cluster's rows in one batch, from which a step of training moves its centroid.
#pragma once

#include "kernels/kmeans/lanes.hpp"
#include "kernels/kmeans/training.hpp"

namespace shardrun::kmeans {

// Of some neighbouring columns. A residual is a row less its centroid, times its weight.
template <int Columns>
struct ResidualSums {
  using Floats = Run<float, Columns>;

  Floats pull{};  // the residuals
  Floats turn{};  // the same times the rows' offsets, which is a step of power iteration
  float weight = 0;

  // `begin` is the segment's place in the sorted batch, and `end` that of its cluster's end.
  template <class Code>
  SHARDRUN_HD static ResidualSums of_segment(const SortedBatch& batch, int begin, int end, Index column,
                                             const Floats& centroid) {
    ResidualSums sums;
    end = std::min(end, begin + segment_rows);
    SHARDRUN_UNROLL_BY_8
    for (int at = begin; at < end; ++at) {
      const Member member = batch.members[at];
      const auto code = Run<Code, Columns>::load(batch.rows.row<Code>(member.slot) + column, true);
      sums.weight += member.weight;
      for (int i = 0; i < Columns; ++i) {
        const float residual = member.weight * (member.step * static_cast<float>(code[i]) - centroid[i]);
        sums.pull[i] += residual;
        sums.turn[i] += member.offset * residual;
      }
    }
    return sums;
  }

  SHARDRUN_HD void store(const SortedBatch& batch, int begin, Index column) const {
    float* to = stored(batch, begin);
    pull.store(to + column);
    turn.store(to + batch.rows.coding.width + column);
    if (column == 0) to[2 * batch.rows.coding.width] = weight;
  }

  SHARDRUN_HD void add_stored(const SortedBatch& batch, int begin, Index column) {
    const float* from = stored(batch, begin);
    const Floats more_pull = Floats::load(from + column, true);
    const Floats more_turn = Floats::load(from + batch.rows.coding.width + column, true);
    weight += from[2 * batch.rows.coding.width];
    for (int i = 0; i < Columns; ++i) {
      pull[i] += more_pull[i];
      turn[i] += more_turn[i];
    }
  }

 private:
  SHARDRUN_HD static float* stored(const SortedBatch& batch, int begin) {
    return batch.segment_sums + begin / segment_rows * segment_floats(batch.rows.coding);
  }
};

// What the batch adds to the sums of a ClusterMoments, in their order.
struct MomentSums {
  float values[8];

  SHARDRUN_HD MomentSums& operator+=(const MomentSums& other) {
    for (int i = 0; i < 8; ++i) values[i] += other.values[i];
    return *this;
  }
  SHARDRUN_HD friend MomentSums operator+(MomentSums left, const MomentSums& right) { return left += right; }
};

}  // namespace shardrun::kmeans
