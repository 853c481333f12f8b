// What the opener of a file notes of its axes, so that thousands of files are joined without opening each again.
#pragma once

#include "array/schema.hpp"

namespace shardrun {

struct AxisSummary {
  std::string name;
  // Zero where the axis has none, and for the rows.
  std::uint64_t coordinate_digest = 0;
  std::uint64_t labels_digest = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, coordinate_digest, labels_digest);
  }
};

// The coordinate of a file's rows.
struct RowPositions {
  // It has all the values, or the first two if they are evenly spaced, or none if they are too many to keep.
  Coordinate kept;
  // Of a long coordinate, only the two ends are looked at. NaN if all are missing.
  long double least = NAN;
  long double greatest = NAN;

  long double extrapolated(Index row) const { return kept.values[0] + row * (kept.values[1] - kept.values[0]); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(kept, least, greatest);
  }
};

struct AxesSummary {
  std::vector<AxisSummary> axes;
  std::optional<RowPositions> rows;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(axes, rows);
  }
};

}  // namespace shardrun
