// The search for the quantiles of a box of cells, by passes that count keys in the bins of ever narrower brackets.
#pragma once

#include "engine/totals.hpp"
#include "ops/reduce/quantile/buckets.hpp"

namespace shardrun::quantile {

template <class Archive>
void serialize(Archive& archive, Bracket& bracket) {
  archive(bracket.low, bracket.high, bracket.gap, bracket.below, bracket.count, bracket.total);
}

// How far a search has come. Checkpoints store it.
struct Search {
  enum class Stage : std::uint8_t {
    unread,   // a cell has one bracket, of every possible key
    shared,   // it has one bracket, from its least key to its greatest
    separate  // it has one for each quantile
  };

  Stage stage = Stage::unread;
  Index cells = 0;
  std::vector<Bracket> brackets;

  // No cell has more than `longest` values.
  static Search start(Index key_bytes, Index cells, Index longest);
  // The most cells for which `memory` gives every pass enough bins.
  static Index most_cells(Index longest, Index quantiles, Index memory);

  Index bytes() const { return std::ssize(brackets) * Index{sizeof(Bracket)}; }
  Index per_cell() const { return std::ssize(brackets) / cells; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(stage, cells, brackets);
  }
};

// A search's brackets where kernels can read them.
class DeviceBrackets {
 public:
  DeviceBrackets(Backend& backend, const Search& search)
      : copy_(backend.is_gpu() ? copy_to_device(backend, search.brackets) : Buffer{}),
        view_{backend.is_gpu() ? copy_.data<Bracket>() : search.brackets.data(), search.per_cell()} {}

  Brackets view() const { return view_; }

 private:
  Buffer copy_;
  Brackets view_;
};

// One pass of a search.
class CountingPass {
 public:
  // `memory` is what a rank has for the brackets and their counts.
  CountingPass(Executor& executor, Index key_bytes, Search& search, const std::vector<double>& fractions, Index memory);

  // Threads may call at once.
  void add(Worker& worker, const KeyBlock& block);

  // Saved counts continue only in a pass with the same bins.
  int bits() const { return binning_.bits; }
  Totals& counts() { return *counts_; }

  // Takes the search to its next brackets. A collective call, after the last add().
  void narrow();

 private:
  // Returns whether each worker has counts of its own.
  bool choose_bins(Index memory);
  Index count_words() const { return std::ssize(search_.brackets) * binning_.words(); }

  Executor& executor_;
  Index key_bytes_;
  Search& search_;
  const std::vector<double>& fractions_;
  DeviceBrackets brackets_;
  Binning binning_;
  std::optional<Totals> counts_;  // and then the extremes
  std::optional<Buckets> locks_;  // where a CPU's workers share them
};

}  // namespace shardrun::quantile
