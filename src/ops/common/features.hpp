// An input as sos, kmeans and predict see it: a matrix whose columns are the axes that --axis names, the features, and
// whose rows are the other axes.
#pragma once

#include "ops/common/operation.hpp"

namespace shardrun {

template <class Part>
Option features_option(std::string Part::* field) {
  return axis_option(field, "the axes of the features, by name or number; the others give the rows",
                     all_but_first_axis);
}

// Adapts work on the rows or columns of `matrix`, which as_matrix() has made of `table` for these axes.
Computation along_axes(Computation work, const AxisSet& axes, const Input& table, std::shared_ptr<const Input> matrix);

class Features {
 public:
  // The table must stay in place.
  Features(const Input& table, const std::string& axis_text);

  const Input& table() const { return *table_; }
  const AxisSet& axes() const { return axes_; }
  const Input& matrix() const { return *matrix_; }
  // Then the matrix is the table itself.
  bool are_all_but_first() const { return matrix_.get() == table_; }

  // Adapts work on the matrix.
  Computation adapted(Computation work) const;
  // A result with one value for each row, in the shape of the other axes.
  Target by_row(Target target) const;
  // An INPUT with one value for each row, as a matrix with the same rows.
  std::shared_ptr<const Input> open_by_row(Context& context, const std::string& text, const char* option,
                                           NanPolicy nan) const;

 private:
  Index least_tile_bytes() const;

  const Input* table_;
  AxisSet axes_;
  std::shared_ptr<const Input> matrix_;
};

}  // namespace shardrun
