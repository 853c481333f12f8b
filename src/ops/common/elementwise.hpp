// What the operations share that give one value for each value of their inputs.
#pragma once

#include "ops/common/operation.hpp"

namespace shardrun {

// Computes a tile of the target, from tiles of the inputs in their order.
using Elementwise = std::function<void(Worker& worker, std::span<const View> tiles, const Output& out)>;

// Declares the target, and gives the work that fills it. The inputs have its shape, and are loaded as `type`.
Computation elementwise_work(Context& context, std::vector<const Input*> inputs, Type type, Target target,
                             Elementwise compute);

}  // namespace shardrun
