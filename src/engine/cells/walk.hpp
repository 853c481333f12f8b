// Takes an aggregate through the cells of a reduction, a box at a time, on all threads and ranks and with checkpoints.
#pragma once

#include "engine/cells/reduction.hpp"
#include "engine/journal.hpp"
#include "kernels/cells/tile.hpp"

namespace shardrun::cells {

// Something that is computed for each cell. All calls but add() are collective. The walk uses the workers' scratch
// slots from 100 to 109, and the operands 0 to 2 of Worker::load().
class Aggregate {
 public:
  virtual ~Aggregate() = default;

  // The type in which add() wants the values.
  virtual Type value_type() const = 0;
  // How many cells the next box may have. It is at least one, and the same on every rank.
  virtual Index cells_that_fit() const = 0;
  // `saved` is empty, or what save() gave for this box on the root, perhaps with other ranks, memory or device. Then
  // the box may be larger than fits.
  virtual void begin(const CellBox& box, const std::string& saved) = 0;
  // False if save() left out what the interrupted read had gathered, so that it must start again.
  virtual bool continues_read() const { return true; }
  // Each value of the box comes once in a read, to any worker of any rank and in any order. Threads call at once.
  virtual void add(Worker& worker, const CellTile& tile) = 0;
  // All that the ranks know of the box. Only the root's result is kept, and the work goes on afterwards.
  virtual std::string save() = 0;
  // Gives nothing to have the box read again. Otherwise it has written the results of that many of the box's first
  // cells, at least one. The others come again in later boxes.
  virtual std::optional<Index> end_read() = 0;
};

// The bytes of the device's memory that the walk's tiles leave for an aggregate, which is the same on every rank. The
// copies that a checkpoint makes of its state must fit as well.
Index aggregate_bytes(const Executor& executor);
// The walk leaves this many bytes of each worker's memory to add(), for every value of a tile.
inline constexpr Index aggregate_bytes_a_value = 28;

// It is one pass of the journal, and does not stop at its horizon. A collective call.
void walk(Executor& executor, Journal& journal, const Reduction& reduction, Aggregate& aggregate);

}  // namespace shardrun::cells
