// Passes the slice of an INPUT on to a data set beside it, along the axes that the two share.
#pragma once

#include "array/subscript.hpp"

namespace shardrun::expression {

// A data set as it is stored, with the rows of all its files.
struct StoredAxes {
  std::string owner;  // for messages
  Shape shape;
  std::vector<std::string> names;  // one for each axis; empty where it has none
};

struct SharedSlice {
  StoredAxes input;
  StoredAxes other;
  std::optional<bool> shares_rows;  // if that is known from the way their files are joined
  bool as_is = false;

  // The subscript for `other`, or an empty text if it needs none. An axis that `own_subscript`, which an expression
  // gives it, slices is left to that. Throws if the shared axes, or those that it slices, cannot be told.
  std::string subscript(const std::string& of_input, const std::string& own_subscript) const;
};

}  // namespace shardrun::expression
