// Reads a result's data sets as numbers for plots and tables.
#pragma once

#include "array/input.hpp"
#include "report/number.hpp"

namespace shardrun::report {

// One data set of a result.
class Array {
 public:
  Array(const std::string& file, const std::string& name, ChunkCache& cache);

  const std::string& name() const { return name_; }
  const Shape& shape() const { return input_.shape(); }
  Index rows() const { return input_.rows(); }
  Index columns() const { return input_.columns(); }
  Index size() const { return count_of(shape()); }
  bool is_whole() const { return !is_float(input_.type()); }

  std::string units() const;
  std::string title() const;  // the name and any units, as HTML
  // Empty if the axis has none.
  std::string dimension_name(std::size_t axis) const;
  std::optional<Coordinate> coordinate(std::size_t axis, Range indices) const {
    return input_.schema().coordinate(axis, indices);
  }

  Numbers read(const Region& region) const { return input_.read_numbers(region); }
  Numbers read(Range elements) const { return read(Region::flat(elements)); }
  Numbers read_all() const { return read(Range{0, size()}); }
  Number at(Index element) const { return read(Range{element, element + 1}).front(); }
  // The values at some indices of a line whose neighbours lie `stride` apart.
  Numbers pick(Index first, Index stride, const std::vector<Index>& indices) const;

  // Enough digits to parse back to the same bits.
  std::string text_of(Number value) const;
  std::string text_at(Index element) const { return text_of(at(element)); }
  // The same, followed by any units.
  std::string quantity_at(Index element) const;

 private:
  std::string name_;
  Input input_;
};

}  // namespace shardrun::report
