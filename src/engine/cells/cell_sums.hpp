// Exact sums, counts and extremes for a box of cells, on all workers and ranks.
//
// A block of cells that one rank alone has touched is finished there. Only the others are combined.
#pragma once

#include "engine/cells/cell_store.hpp"
#include "engine/executor.hpp"

namespace shardrun::cells {

class CellSums {
 public:
  struct Request {
    Wanted wanted;
    Type type = Type::f64;  // of the values before they were widened
    Type weight_type = Type::f64;
    Index line_length = 0;  // the most values that a cell can have
    // Whether neighbouring values mostly go to neighbouring cells, or all to one. Otherwise they are scattered.
    bool has_runs = false;
    Index bytes = 0;  // that the sums and their checkpoints may take
  };
  // Writes the results of some cells, of which the first is cell 0 of the block.
  using Finish = std::function<void(Worker&, const CellBlock& block, Range cells)>;

  // It uses the workers' scratch slots from 110 to 119.
  CellSums(Executor& executor, const Request& request);

  // These are as in Aggregate.
  Index cells_that_fit() const;
  void begin(Index cells, const std::string& saved);
  void add(Worker& worker, const CellTile& tile);
  std::string save();
  // Calls `write` on one rank for each cell that was not given up, and returns how many those are.
  Index finish(const Finish& write);

 private:
  // Cells of one block that a worker takes at a time, and their place among a batch's.
  struct Piece {
    Range cells;
    Index place = 0;
  };
  struct Agreement {
    CellFormat format;                  // that holds every block of every rank
    std::vector<std::int64_t> holders;  // for each block that is kept, how many ranks have touched it
  };
  using BatchVisitor = std::function<void(const CellBlock& totals, std::span<const Piece>)>;

  Index most_bytes() const;
  CellStore::Layout layout_for(Index cells) const;
  void add_on_gpu(Worker& worker, const CellTile& tile, const TileTerms& terms, const CellFormat& format);
  void restore(const CellBlock& saved, Range cells);

  Agreement agree();
  std::vector<Piece> pieces_of(const Agreement& agreed, const std::function<bool(Index block)>& is_wanted) const;
  std::vector<CellBlock> copies_of(const Piece& piece) const;
  void combine(std::span<Piece> pieces, const CellFormat& format, const BatchVisitor& visit);
  void combine_ranks(const CellBlock& totals);

  Executor& executor_;
  Request request_;
  Index expected_words_;  // of a cell
  std::optional<CellStore> store_;
  std::vector<cpu::CellAdder> adders_;
  std::mutex gpu_mutex_;
};

}  // namespace shardrun::cells
