// The part of a table that an operation sees.
#pragma once

#include <algorithm>
#include <optional>

#include "core/region.hpp"

namespace shardrun {

// Rows and columns count after the transposition. An end of no_index means the last.
struct Selection {
  bool transpose = false;
  std::optional<Range> rows;
  std::vector<Range> columns;  // in the order asked for; empty for all

  // From the first row of the files that is selected to the last.
  Index most_stored_rows() const {
    if (!transpose) return rows ? rows->size() : no_index;
    if (columns.empty()) return no_index;
    return std::ranges::max(columns, {}, &Range::end).end - std::ranges::min(columns, {}, &Range::begin).begin;
  }
};

}  // namespace shardrun
