// Which rows make up each mini-batch: a function of their positions and the seed, and never of ranks or memory.
//
// The rows lie in strata of `per_pass` blocks, and a batch takes one block of each stratum. So every batch is spread
// over the whole input, even a sorted one, and a pass takes each row once.
#pragma once

#include "kernels/random.hpp"

namespace shardrun {

struct Batching {
  Index rows = 0;
  Index block_rows = 1;
  Index per_pass = 1;
  Index stride = 1;  // from the block of one batch to that of the next; it has no factor in common with per_pass
  Random random{0};

  Index slots() const { return ceil_div(rows, block_rows * per_pass) * block_rows; }

  // Rises with the slot. In the last stratum it may be past the end, and the slot is then empty.
  SHARDRUN_HD Index row_of(Index batch, Index slot) const {
    const Index stratum = slot / block_rows;
    const Index block = (batch * stride + static_cast<Index>(random.bits(stratum) >> 2)) % per_pass;
    return (stratum * per_pass + block) * block_rows + slot % block_rows;
  }

  // The first slot of a batch whose row is not before `row`.
  Index first_slot_from(Index batch, Index row) const {
    const Index first = row / (block_rows * per_pass) * block_rows;
    return first + std::clamp<Index>(row - row_of(batch, first), 0, block_rows);
  }
};

}  // namespace shardrun
