// The contract of the kernels that find centroids near coded rows. docs/kmeans-filters.md has the bounds.
#pragma once

#include "kernels/kmeans/codes.hpp"

namespace shardrun {

// Centroids in float32 and in the frame, each padded as a code is.
struct FramedCentroids {
  float* values = nullptr;
  Index width = 0;

  SHARDRUN_HD float* operator[](Index label) const { return values + label * width; }
};

// A row probes at most this many cells.
inline constexpr int most_probes = 64;

// Which cells each row meets: `count` of them from a list, or without a list all the cells in order.
struct Probes {
  const int* cells = nullptr;
  int count = 0;

  // Among so many centroids, a row's best two seldom share a class (see class_run).
  bool rank_by_class() const { return cells != nullptr || count >= 8; }
};

SHARDRUN_HD inline unsigned position_mask_for(int count) { return (1U << bit_width(count - 1)) - 1; }

// What a search found for a row, by the distances between codes.
struct alignas(16) Match {
  Label nearest;
  Label second;  // no_label if the row met only one centroid
  float distance;
  float margin;  // by how much the second's squared distance is greater
};

// What holds for all the centroids in half a cell.
struct alignas(16) HalfCell {
  float step;
  float least_norm;
  float largest_error;
};

// Centroids for a proof. They are sorted by norm, and those of half a cell have one step, so that their largest product
// with a row mostly shows that none is near.
struct ProofCodes {
  Codes codes;
  const Label* labels = nullptr;  // of the places
  HalfCell* halves = nullptr;
};

// For each row, the places of the centroids that a bound cannot show to be farther than those that it has.
struct Rivals {
  int* places = nullptr;
  int* counts = nullptr;  // may exceed the capacity, and the list is then incomplete
  int capacity = 0;
};

// The squared distance between codes, as computed, up to which a centroid is a rival. `reach` is the row's distance
// to beat plus its code's error, or negative for a row that has no label.
SHARDRUN_HD inline float rival_threshold(float reach, float centroid_error, float row_norm) {
  const float square = (reach + centroid_error) * (reach + centroid_error);
  return reach < 0 ? -std::numeric_limits<float>::infinity() : square + 0x1p-17F * (square + row_norm);
}

// Codes of centroids come in whole cells. Rows may be 16-bit floats on a GPU.
class SearchKernels {
 public:
  virtual ~SearchKernels() = default;

  // Whether 8-bit products are much faster here than the filter's.
  virtual bool has_fast_products() const = 0;

  // Each weight is the row's own times `weight_scale`.
  virtual void encode_rows(const Batch& batch, const Space& space, double weight_scale, const Codes& to) = 0;
  virtual void encode_with_errors(const View& rows, const Space& space, const Codes& to) = 0;
  // Takes the labels and each half's step, and fills in the rest.
  virtual void encode_for_proof(const Model& model, const ProofCodes& to) = 0;
  // Place i gets the centroid labels[i], or is vacant for no_label.
  virtual void encode_centroids(FramedCentroids centroids, const Label* labels, const Codes& to) = 0;
  virtual void frame(const View& rows, const Space& space, FramedCentroids to) = 0;
  // `members` has the labels of cell_places places for each cell.
  virtual void average_cells(FramedCentroids centroids, const Label* members, Index cells, FramedCentroids means) = 0;

  // For each row, about the `wanted` nearest of the `count` centroids, which fill the first places, in any order. They
  // are chosen by their ShortRanks, with the place in the lowest bits. `ranks` has room for every row and place.
  virtual void find_nearest_places(const Codes& rows, const Codes& centroids, int count, int wanted, ShortRank* ranks,
                                   int* places) = 0;
  // A BestTwo for each probe of each row. A GPU takes 4 bytes of its own for each row and cell, if cells are listed.
  virtual void rank_cells(const Codes& rows, const Codes& centroids, Probes probes, BestTwo* found) = 0;
  // The same choice among each row's BestTwo of all the cells. Position 2 c + 1 is the second of cell c.
  virtual void select_least(const BestTwo* found, Index rows, int cells, int wanted, int* positions) = 0;
  virtual void match(const BestTwo* found, Index rows, Probes probes, const Label* members, Match* matches) = 0;

  // These give a batch its first labels: the nearest of each Match, or what the positions in its labels stand for.
  // Those are among the BestTwo of all cells, or without `found` among the places.
  virtual void take_matches(const Batch& batch, const Match* matches) = 0;
  virtual void take_positions(const Batch& batch, const BestTwo* found, const ProofCodes& centroids) = 0;
  // Sorts each row's labels by distance, takes them from the rows that have no weight in `rows`, and gives the reach.
  virtual void find_reach(const Batch& batch, const Codes& rows, double frame_scale, float* reach) = 0;
  virtual void find_rivals(const Codes& rows, const ProofCodes& centroids, const float* reach, Rivals rivals) = 0;
  // Lets the rivals replace a row's labels, by the definition. A row with an incomplete list is appended to
  // `unsettled`, which starts with their count. Without `unsettled` it meets every centroid.
  virtual void settle_rivals(const Batch& batch, const Model& model, const Label* labels, Rivals rivals,
                             std::int64_t* unsettled) = 0;
};

}  // namespace shardrun
