// Reads evenly spaced values of a source, in as few and as long runs as pay.
#pragma once

#include "array/source.hpp"
#include "core/strided_copy.hpp"

namespace shardrun {

// Values at regular steps along the axes of a source, and their places in memory. All steps count values.
struct Lattice {
  Index first = 0;  // in the row-major order of the source
  std::byte* to = nullptr;
  std::vector<StridedCopy::Axis> axes;  // in the source's order; none is empty, and steps may be negative
};

void read_lattice(const Source& source, Lattice lattice, const Form& form);

}  // namespace shardrun
