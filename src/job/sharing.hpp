// How steps over the same input share it.
#pragma once

#include "job/check.hpp"

namespace shardrun::job {

struct Sharing {
  enum class Way : std::uint8_t {
    none,
    resident,  // each rank keeps its shard for the later steps
    windows,   // the steps run together, a window of rows at a time
  };

  Way way = Way::none;
  std::size_t input = 0;            // of this step
  std::vector<std::size_t> others;  // the later steps that take part
  Index rank_bytes = 0;             // of memory
  Index window_rows = 0;
};

// Plans for the first input of step `number` that later steps read too. Steps marked in `is_done` take no part.
// `memory` is the limit of one rank.
Sharing plan_sharing(const Job& job, const std::vector<Checked>& checked, const std::vector<bool>& is_done,
                     std::size_t number, Index ranks, Index memory);

}  // namespace shardrun::job
