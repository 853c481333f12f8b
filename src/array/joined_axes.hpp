// The names, coordinates and labels of the axes of data sets that are joined by rows. Threads may share it.
#pragma once

#include "array/coordinates.hpp"

namespace shardrun {

class JoinedAxes {
 public:
  // `leading` is the number of the part that gave the joined array its shape.
  JoinedAxes(const PackedList<Part>& parts, Index leading, const Shape& shape, ChunkCache& cache);

  // Each of these comes from the first part that declares it.
  const std::vector<std::string>& names() const { return names_; }
  std::vector<std::string> labels(std::size_t axis) const;
  std::optional<Coordinate> coordinate(std::size_t axis, Range indices) const;  // of any axis but the first

  // The coordinate of the rows, without values. Every part's rows are given in its type and units, which are those of
  // the first part that has any. Nothing if a part has no coordinate, or one that cannot be converted.
  const std::optional<Coordinate>& row_scale() const;
  // Some rows of one part, as it counts them.
  std::vector<long double> row_positions(Index number, Range rows) const;

 private:
  std::optional<Coordinate> find_row_scale() const;
  std::shared_ptr<const CoordinateArray> array_of(Index number, std::size_t axis) const;

  const PackedList<Part>& parts_;
  PackedList<Part>::Lookup lookup_{parts_};
  Index leading_;
  ChunkCache& cache_;
  std::vector<std::string> names_;
  // The number of a part for each axis, or no_index.
  std::vector<Index> with_coordinate_;
  std::vector<Index> with_labels_;
  mutable std::once_flag has_row_scale_;
  mutable std::optional<Coordinate> row_scale_;
  RecentlyUsed<std::shared_ptr<const CoordinateArray>> arrays_{2};
};

}  // namespace shardrun
