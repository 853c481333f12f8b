// Which parts of a long array to read.
#pragma once

#include "core/region.hpp"

namespace shardrun::report {

// A stratified sample: cuts `count` items into up to `blocks` equal parts and takes one block from each, about `most`
// items in all. It has the first and the last item, or all if there are at most `most`, and is the same in every run.
std::vector<Range> sample_blocks(Index count, Index most, Index blocks);

}  // namespace shardrun::report
