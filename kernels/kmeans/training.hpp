// The contract of the kernels of mini-batch training. Each sum is in a fixed order, so every device gives the same
// bits.
#pragma once

#include "kernels/kmeans/kernels.hpp"
#include "kernels/kmeans/search.hpp"

namespace shardrun {

// Weighted sums over a centroid's rows, in which earlier batches fade. A row's offset is its distance from the
// centroid along the centroid's axis.
struct alignas(8) ClusterMoments {
  float mass;
  float removal_cost;  // the rows' margins: what the inertia would gain without this centroid
  float heir_mass;     // of the rows whose second nearest centroid is the same as another's in their batch
  float offset_sizes;
  float offset_squares;
  float offset_cubes;
  float cost;
  float rounding_cost;  // the part of `cost` that comes from the steps of the rows' codes
  float inverse_axis_norm;
  Label heir;  // the second nearest centroid of a recent row
};

// All that training has learnt.
struct Learner {
  Index k = 0;
  FramedCentroids centroids;
  FramedCentroids axes;  // each cluster's direction of most variance, by power iteration
  ClusterMoments* moments = nullptr;
};

// A row of a batch, as its centroid sees it.
struct alignas(16) Member {
  int slot;
  float weight;
  float step;
  float offset;
};

// A cluster's rows in a batch are summed in segments of this many, and the segments' sums in order. So a large cluster
// keeps many threads busy, and the bits still do not depend on how many there are.
inline constexpr int segment_rows = 32;

SHARDRUN_HD inline Index segment_floats(Coding coding) { return 2 * coding.width + 4; }

// A batch in the order of its labels, and within a label in its own order. Rows of no weight come last.
struct SortedBatch {
  Codes rows;
  const Match* matches = nullptr;
  int* slots = nullptr;
  int* starts = nullptr;  // of each label, and the end
  Member* members = nullptr;
  float* segment_sums = nullptr;  // room for one segment in every segment_rows rows
};

// Moves the centroid `freed` into the cluster `donor`. Both start from the donor's place, and go along its axis.
struct Split {
  Label donor;
  Label freed;
  float donor_offset;
  float freed_offset;
  ClusterMoments donor_moments;  // the norm of the axis aside
  ClusterMoments freed_moments;
};

class TrainingKernels {
 public:
  virtual ~TrainingKernels() = default;

  virtual void take_centroids(const Codes& rows, const Pick* picks, Index count, const Learner& learner) = 0;

  // A step takes these four in turn. Threads may share out the last three.
  // Sorting fills `slots` and `starts`. A GPU takes 24 bytes of its own for each row.
  virtual void sort(const SortedBatch& batch, Index k) = 0;
  virtual void find_members(const SortedBatch& batch, Index first, Index count, const Learner& learner) = 0;
  // Sums the segments after each cluster's first. `first` and `count` are in units of segment_rows rows.
  virtual void sum_segments(const SortedBatch& batch, Index first, Index count, const Learner& learner) = 0;
  // `memory` is the share of the earlier batches that stays.
  virtual void learn(const SortedBatch& batch, Labels labels, float memory, const Learner& learner) = 0;

  // Moves centroids to unit length, as it is outside the frame.
  virtual void project_on_sphere(const Learner& learner, Labels labels, const Space& space) = 0;
  virtual void split(const Split* splits, Index count, const Learner& learner) = 0;
  // Writes the centroids in the input's units.
  virtual void unframe(const Learner& learner, Labels labels, const Space& space, double* to) = 0;
};

}  // namespace shardrun
