// What the first read finds out about the rows. It refuses values that k-means cannot use.
#pragma once

#include "engine/kept_rows.hpp"

namespace shardrun::kmeans {

struct MissingCounts {
  std::vector<Index> by_column;
  std::vector<Index> by_count;  // of rows, by how many of their values are missing; complete rows are not counted
};

class Survey {
 public:
  Survey(Executor& executor, const RowSource& source, bool counts_missing);

  void visit(Worker& worker, const Batch& batch, Range rows) const;

  // These are collective calls. The magnitudes are those of the values and of the weights.
  std::array<Magnitudes, 2> magnitudes() const;
  MissingCounts missing_counts() const;

 private:
  Index count_words() const { return 2 * source_.columns() + 1; }

  Executor& executor_;
  RowSource source_;
  Buffer magnitudes_;  // two for each worker
  Buffer counts_;      // a set for each worker on the CPU
};

}  // namespace shardrun::kmeans
