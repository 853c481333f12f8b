// Which parts of a long array to read.
#pragma once

#include "core/region.hpp"

namespace shardrun::report {

// One block from each of up to `blocks` equal stretches of `count` items, with about `most` items in all. They hold the
// first item and the last, and every item if there are no more than `most`. The choice is the same in every run.
std::vector<Range> sample_blocks(Index count, Index most, Index blocks);

}  // namespace shardrun::report
