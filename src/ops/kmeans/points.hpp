// The rows that k-means works on, spread over the ranks, and the space in which their distances are taken.
#pragma once

#include "engine/labelled_rows.hpp"
#include "ops/kmeans/options.hpp"
#include "ops/kmeans/scaling.hpp"

namespace shardrun::kmeans {

// The bit positions between which some numbers lie.
struct BitRange {
  int lowest = 0;
  int top = 0;
};

// Of some numbers that are not zero.
struct SizeRange {
  double smallest = infinity;
  double largest = 0;
};

// What the work takes on the device beside the rows.
struct Footprint {
  RowNeeds rows;
  Index model_bytes = 0;
  Index bytes_per_limb = 0;  // of Lloyd's exact sums, whose width is known only after the first read
  Index cache_bytes = 0;     // that training could use for coded batches
};

struct PointsRequest {
  const Input& input;
  const Input* weights = nullptr;
  const Scaling& scaling;
  bool is_cosine = false;
  SizeRange given;  // of any centroids from outside the data
  std::optional<Incomplete> incomplete;
  // A model's own columns, which then replace the choice that the missing values would make.
  std::optional<std::vector<std::uint8_t>> is_left_out;
  Footprint footprint;
  bool keeps_rows_on_host = true;
  std::filesystem::path scratch_folder;
};

class Points {
 public:
  // A collective call.
  Points(Executor& executor, const PointsRequest& request);

  Executor& executor() const { return executor_; }
  LabelledRows& rows() { return *rows_; }
  const Input& input() const { return rows_->source().input; }
  Index count() const { return input().rows(); }
  const Space& space() const { return space_; }
  bool is_cosine() const { return conditioning_.to_unit_length; }
  bool is_weighted() const { return rows_->source().weights != nullptr; }
  // Whether every row is usable and has weight 1.
  bool is_uniform() const { return !is_weighted() && !input().missing().declared && !is_cosine(); }
  // A flag for each column, or nothing if all count.
  const std::vector<std::uint8_t>& is_left_out() const { return is_left_out_; }
  FixedPoint sum_format() const { return sum_format_; }
  // A power of two that brings the largest weight to at most 1.
  double weight_scale() const { return weight_scale_; }
  // What training may take for coded batches, and a GPU's lead for its scratch memory.
  Index cache_bytes() const { return cache_bytes_; }
  Index batch_bytes() const { return batch_bytes_; }

  // Writes the given rows of any ranks to a float64 matrix on the device. A collective call.
  void fetch(const std::vector<Index>& rows, double* to);
  // Gives centroids on the device unit length, if the metric is the cosine.
  void normalize(Worker& worker, double* centroids, Index count) const;

 private:
  void choose_sum_format(const PointsRequest& request, const Magnitudes& weights, BitRange weight_bits);
  void choose_metric(const PointsRequest& request, BitRange weights);
  void choose_frame(const Scaling& scaling);

  template <class T>
  const T* keep_on_device(const std::vector<T>& values) {
    return constants_.emplace_back(copy_to_device(executor_.lead().backend(), values)).template data<T>();
  }

  Executor& executor_;
  Space space_;
  std::vector<std::uint8_t> is_left_out_;
  Conditioning conditioning_;
  BitRange bits_;
  FixedPoint sum_format_;
  double weight_scale_ = 1;
  Index cache_bytes_ = 0;
  Index batch_bytes_ = 0;
  std::vector<Buffer> constants_;  // what space_ and conditioning_ point to
  std::optional<LabelledRows> rows_;
};

}  // namespace shardrun::kmeans
