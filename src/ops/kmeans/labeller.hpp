// Gives rows their nearest centroids and distances, exactly, with no knowledge of earlier labels.
//
// With many centroids, or several labels a row, a quick search guesses the labels, and one pass of 8-bit products lists
// the centroids that could beat the guess. Otherwise, and for rows whose list is too long, the back end's filter
// serves.
#pragma once

#include <atomic>

#include "ops/kmeans/cells.hpp"
#include "ops/kmeans/centroids.hpp"

namespace shardrun::kmeans {

class Labeller {
 public:
  // Seals the first `k` centroids, which must then stay as they are.
  Labeller(Executor& executor, Centroids& centroids, Index k, int labels_per_row = 1);

  // Of the centroids and the labeller together.
  static Footprint footprint(Executor& executor, Index columns, Index k, int labels_per_row = 1);

  // Fills the batch's labels and distances. The rows may be 16-bit floats on a GPU. Threads may call at once.
  void label(Worker& worker, const Batch& batch) const;

 private:
  void encode_for_proof(Executor& executor);
  void index(Executor& executor);
  void filter(Worker& worker, Batch batch) const;
  void guess(Worker& worker, const Batch& batch, const Codes& rows) const;
  void search_and_prove(Worker& worker, const Batch& batch) const;
  void filter_listed(Worker& worker, const Batch& batch, const Index* rows, Index count) const;

  Model model_;
  int labels_per_row_;
  Buffer code_memory_;
  Buffer labels_;
  Buffer halves_;
  ProofCodes proof_;  // empty if only the filter serves
  std::optional<Cells> cells_;
  mutable std::atomic<bool> are_codes_too_coarse_ = false;
};

}  // namespace shardrun::kmeans
