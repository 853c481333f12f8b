// Vector loops for the narrow types, which the shared kernels convert one value at a time.
#pragma once

#include "kernels/output.hpp"
#include "kernels/view.hpp"

namespace shardrun::cpu {

// Each returns nothing, or false, if it does not serve the case. What it has written then counts for nothing.

std::optional<View> try_widen_halves(const View& tile, const Output& out);
// Of 64-bit integers into any integers, or of float32 into 16-bit floats.
bool try_add(const View& left, const View& right, const Output& out);

}  // namespace shardrun::cpu
