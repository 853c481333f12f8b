// Lets operations that work on the rows or columns of a matrix work along any axes.
#pragma once

#include "array/input.hpp"

namespace shardrun {

// The input as a matrix, whose columns are the marked axes and whose rows are the others. That is the input itself if
// all but the first are marked. The input must stay in place.
std::shared_ptr<const Input> as_matrix(const Input& input, const std::vector<bool>& column_axes);

}  // namespace shardrun
