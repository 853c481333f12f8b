// The rows that k-means clusters, spread over the ranks, with what one pass over them tells.
#pragma once

#include "run/labelled_rows.hpp"

namespace shardrun::kmeans {

// Centroids on the host, k by columns.
using Centroids = std::vector<double>;

// A Model with its memory.
class DeviceModel {
 public:
  DeviceModel(Backend& backend, const Centroids& centroids, Index columns, Metric metric);

  const Model& view() const { return model_; }
  void set(Label label, const double* centroid);
  Centroids download() const;

 private:
  Backend& backend_;
  Buffer memory_;
  Model model_;
};

// Its constructor and the calls that return rows are collective.
class Points {
 public:
  // How strongly a row asks to be chosen, given its distance from its centroid.
  using Priority = std::function<double(Index row, double distance)>;

  // Leaves room for a model of `k` centroids. `given` are any starting centroids from outside the data.
  Points(Team& team, const Input& input, Index k, const Centroids& given, const std::filesystem::path& scratch_folder);

  Team& team() const { return team_; }
  LabelledRows& rows() { return rows_; }
  Index columns() const { return input_.columns(); }
  bool may_be_missing() const { return input_.missing().declared; }
  Metric metric() const { return metric_; }
  FixedPoint sum_format() const { return sum_format_; }

  // Each row's distance from the centroid of its label, on the device.
  static View distances(Worker& worker, const Batch& batch, const Model& model);

  // The `count` rows of highest priority, highest first and the lowest row on a tie. Rows with a missing value are
  // never chosen, so fewer may come back. Distances are from the labels' centroids or, with `nearest`, the nearest.
  std::vector<Index> choose(Index count, const Model& model, bool nearest, const Priority& priority);

  Centroids fetch(const std::vector<Index>& rows);

 private:
  LabelledRows load(Index k, const std::filesystem::path& scratch_folder);
  Index model_bytes(Index k, int limbs) const;

  Team& team_;
  const Input& input_;
  Magnitudes magnitudes_;
  LabelledRows rows_;
  Metric metric_;
  FixedPoint sum_format_;
};

}  // namespace shardrun::kmeans
