// Computes an expression's tiles on a worker's own device, to which only the operands are brought.
#pragma once

#include <span>

#include "array/input.hpp"

namespace shardrun {

class Worker;

// The bytes that a worker holds for the operands of each value. Zero unless the input is an expression.
Index operand_bytes_of(const Input& input);

// Puts the regions end to end at `to`. Returns false, and does nothing, unless the input is whole rows of an
// expression.
bool try_evaluate(Worker& worker, const Input& input, std::span<const Region> regions, std::byte* to);

}  // namespace shardrun
