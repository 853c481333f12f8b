// The plane of the first two principal components of some rows.
#pragma once

#include <array>

#include "report/number.hpp"

namespace shardrun::report {

class Components {
 public:
  // There is at least one row, and all values are finite.
  explicit Components(const std::vector<Numbers>& rows);

  Point project(const Numbers& row) const;
  // The fraction of the rows' variance along component 0 or 1.
  double share(std::size_t component) const { return shares_.at(component); }

 private:
  Numbers mean_;
  std::array<std::vector<double>, 2> directions_;  // zero where the rows have no such direction
  std::array<double, 2> shares_{};
};

}  // namespace shardrun::report
