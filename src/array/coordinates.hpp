// The names, coordinates and labels of the axes of one data set.
#pragma once

#include "array/open_part.hpp"
#include "array/schema.hpp"

namespace shardrun {

// The stored array that gives the coordinate of an axis. Threads may share it.
class CoordinateArray {
 public:
  CoordinateArray(std::shared_ptr<const Part> part, ChunkCache& cache) : values_(std::move(part), cache) {}

  Coordinate read(Range indices) const;
  // Equal for arrays that hold the same bits in the same units. It is never zero.
  std::uint64_t digest() const;

 private:
  OpenPart values_;
};

// Looks at a part's file, which stays open meanwhile. Axes count in the order of the part's shape.
class PartAxes {
 public:
  // `container` is the part's file, if the caller has it open. The part must outlast this.
  PartAxes(const Part& part, ChunkCache& cache, const Container* container = nullptr);

  const std::string& name(std::size_t axis) const { return axes_[axis].name; }
  // If not, it has no coordinate, and only the columns of a table can have labels.
  bool has_dimension(std::size_t axis) const { return !name(axis).empty() || !axes_[axis].coordinate.empty(); }
  // Null unless the file has a number for each index of the axis.
  std::shared_ptr<const CoordinateArray> coordinate(std::size_t axis) const;
  // Empty unless it has a name for each.
  std::vector<std::string> labels(std::size_t axis) const;

  // What is needed to join the part to others. Only the check of a join needs the digests.
  AxesSummary summarize(bool with_digests, Index most_kept_positions) const;

 private:
  const Part& part_;
  ChunkCache& cache_;
  std::unique_ptr<Container> opened_;
  const Container* container_;  // null if the format names no axes
  std::vector<StoredAxis> axes_;
};

}  // namespace shardrun
