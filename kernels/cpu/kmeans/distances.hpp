// Model::distance(), bit for bit, for several pairs at once.
#pragma once

#include <span>

#include "kernels/kmeans/model.hpp"

namespace shardrun::cpu {

// A row's number in its batch.
using Row = std::int32_t;

struct Pairing {
  Row row;
  Label label;
};

void exact_distances(const View& rows, const Model& model, std::span<const Pairing> pairs, double* out);

}  // namespace shardrun::cpu
