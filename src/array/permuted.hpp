// Another source with its axes in another order, as numpy.transpose gives it.
#pragma once

#include "array/source.hpp"

namespace shardrun {

class Permuted final : public Source {
 public:
  using Order = std::vector<std::size_t>;

  // Axis i is the whole's axis order[i]. With `row_axes` it is a matrix instead, whose rows are that many of those axes
  // and whose columns are the others, both in row-major order.
  Permuted(std::shared_ptr<const Source> whole, Order order, std::optional<std::size_t> row_axes = {});

  void read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const override;
  InPlace in_place(Range elements) const override { return keeps_order_ ? whole_->in_place(elements) : InPlace{}; }
  std::optional<GpuArray> on_gpu() const override;
  std::string describe(Index row, Index column) const override;
  ReadNotes notes(Range rows) const override;
  void for_each_part(const std::function<void(const Part&)>& visit) const override { whole_->for_each_part(visit); }
  std::string subscript() const override { return whole_->subscript(); }
  void add_to(Fingerprint& fingerprint) const override;
  std::vector<Index> shard_bounds() const override;
  void borrow_rows(Index count) const override;

 private:
  // The axes of the rows, or of the columns. Those that follow each other in the whole too count as one.
  struct Side {
    Shape lengths;
    Shape steps;  // in the row-major order of the whole
  };

  Side side_of(std::span<const std::size_t> axes) const;
  void derive_hints(std::size_t row_axes);
  std::string identity() const;

  std::shared_ptr<const Source> whole_;
  Order order_;
  Side rows_;
  Side columns_;
  bool keeps_order_ = false;  // of the values, so only the shape differs
  Index rows_a_row_ = 0;      // how many rows each of the whole's gives, or zero if it is spread over the columns too
};

}  // namespace shardrun
