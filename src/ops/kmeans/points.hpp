// The rows that k-means works on, spread over the ranks: an input, or a weighted sample of one.
#pragma once

#include "run/labelled_rows.hpp"

namespace shardrun::kmeans {

// How each column is standardised. Empty if it is not.
struct Scaling {
  std::vector<double> offsets;
  std::vector<double> factors;
};

// The bit positions between which some numbers lie.
struct BitRange {
  int lowest = 0;
  int top = 0;
};

// A Clustering's centroids in four forms, and its sums for this rank and for all.
constexpr Index model_bytes(Index centroids, Index columns, int limbs) {
  return centroids * (8 * (columns + 2) * (4 + 2 * limbs));
}

struct PointsRequest {
  const Input& input;
  const Input* weights = nullptr;
  const Scaling& scaling;
  std::span<const double> given;  // any centroids from outside the data
  Index most_centroids = 0;       // in one model
  Index all_centroids = 0;        // in all the models that exist at once
  Index sample_rows = 0;          // to leave room for
  bool many_passes = true;
  std::filesystem::path scratch_folder;
};

// Both constructors are collective calls.
class Points {
 public:
  Points(Team& team, const PointsRequest& request);
  // `drawn` is this rank's part of the sample, in rising order, with weights of at most 1.
  Points(const Points& parent, std::vector<Drawn> drawn);

  Team& team() const { return team_; }
  LabelledRows& rows() { return *rows_; }
  Index count() const { return count_; }
  const Space& space() const { return space_; }
  bool is_weighted() const { return rows_->source().weighted; }
  // Whether every row is complete and has weight 1.
  bool is_uniform() const { return is_uniform_; }
  FixedPoint sum_format() const { return sum_format_; }

  // Writes the given rows of any ranks to a float64 matrix on the device. A collective call.
  void fetch(const std::vector<Index>& rows, double* to);

 private:
  void choose_metric(const PointsRequest& request, BitRange weights);
  void choose_frame(const Scaling& scaling);

  Team& team_;
  Index count_ = 0;
  bool is_uniform_ = false;
  Space space_;
  BitRange bits_;
  FixedPoint sum_format_;
  Index sample_room_ = 0;
  std::filesystem::path scratch_folder_;
  std::vector<Buffer> constants_;  // what space_ points to
  std::optional<LabelledRows> rows_;
};

}  // namespace shardrun::kmeans
