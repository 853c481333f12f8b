// The part of a table that an operation sees.
#pragma once

#include <optional>

#include "base/region.hpp"

namespace shardrun {

// Rows and columns count after the transposition. An end of no_index means the last.
struct Selection {
  bool transpose = false;
  std::optional<Range> rows;
  std::vector<Range> columns;  // in the order asked for; empty for all
};

}  // namespace shardrun
