// What each rank spent on a step, for the report and the output's attributes.
#pragma once

#include "ops/common/operation.hpp"
#include "report/result.hpp"

namespace shardrun {

// The total and its phases, to the microsecond.
Json json_of(const Seconds& seconds, double total);
Json json_of(const Traffic& traffic);

class RankFigures {
 public:
  // A collective call. Only the root learns the figures.
  RankFigures(World& world, const Seconds& seconds, double total, Index bytes_read);

  Json json() const;
  Attributes attributes() const;

 private:
  static constexpr auto phases = report::phases;

  struct OfRank {
    Index bytes_read;
    Index peak_resident_bytes;
    std::array<Index, phases.size()> microseconds;
  };

  std::vector<OfRank> ranks_;
};

}  // namespace shardrun
