// A rank's rows and their weights, for work that passes over them many times.
//
// As many rows as fit stay on the device. Beside a GPU, the next stay in pinned host memory. The rest are read again
// whenever they are needed. A row is kept as it was read, and is widened and conditioned for each use.
#pragma once

#include <semaphore>

#include "engine/executor.hpp"
#include "engine/row_values.hpp"
#include "kernels/kmeans/rows.hpp"

namespace shardrun {

// The scratch slots of a Worker that k-means uses. Slot 0 is RunningSummaries'.
namespace slot {
enum : std::uint8_t {
  labels = 1,
  distances,
  scores,
  sketch,
  rows,
  weights,
  working_rows,
  picks,
  codes,
  ranks,
  probes,
  best_two,
  matches,
  reach,
  rivals,
  rival_counts,
  unsettled,
  gathered_rows,
  widened_rows,
  other_labels,
  other_distances,
  challenger_labels,
  splits,
  sizes,
  farthest,
};
}

struct RowSource {
  const Input& input;
  const Input* weights = nullptr;
  Range range;                     // this rank's rows
  Type working_type = Type::f32;   // float32 or float64
  const void* borrowed = nullptr;  // the same rows in the caller's memory, if the kernels can take them there

  // Sets `borrowed` if the rows lie end to end on the executor's device, and none holds a NaN.
  void try_to_borrow(Executor& executor);
  bool is_borrowed_as(Type type) const { return borrowed != nullptr && type == input.type(); }

  Index columns() const { return input.columns(); }
  Index row_bytes(Type type) const { return columns() * size_of(type) + (weights == nullptr ? 0 : 8); }
  // A 64-bit integer is converted at once, which checks that it fits.
  Type stored_type() const { return size_of(input.type()) == 8 ? Type::f64 : input.type(); }
};

// Whether a visit can work on rows of 16-bit floats, which spares a GPU the widening.
enum class Halves : bool { widen, take };

class KeptRows {
 public:
  // `rows` is the batch's place among the rows of all ranks.
  using Visit = std::function<void(Worker&, const Batch&, Range rows)>;

  // `type` is the source's stored type or its working type.
  KeptRows(Executor& executor, const RowSource& source, Type type, Tiers tiers);

  // Reads a tile for the first time. The result is float32 or float64, and not conditioned.
  Batch load_first(Worker& worker, Range rows);
  // Rows that are kept in their working type are conditioned now, and the others at each use.
  void set_conditioning(Conditioning conditioning);

  const Tiers& tiers() const { return tiers_; }
  // Whether fetch() needs no buffer for the rows on the device.
  bool is_ready(Halves halves) const;

  // Rows of any rank on the device, ready for the kernels.
  Batch fetch(Worker& worker, Range rows, Halves halves);
  Batch fetch_weights(Worker& worker, Range rows);
  // The same for some slots of a mini-batch. Rows that are not kept come from the `tile`, if there is one.
  struct Tile {
    Batch rows;
    Index first_row = 0;
  };
  Batch fetch_slots(Worker& worker, const Batching& batching, Index batch, Range slots, Halves halves,
                    std::optional<Tile> tile = {});
  // It lasts until the worker reads again.
  Tile read_tile(Worker& worker, Range rows) const { return {read_as_stored(worker, {&rows, 1}), rows.begin}; }
  // The same for rising rows, which are all on the device or all not.
  Batch fetch_listed(Worker& worker, std::vector<Index> rows);

 private:
  struct Store {
    Range range;
    const void* rows = nullptr;
    Buffer own_rows;  // unless they are borrowed
    Buffer weights;
  };

  const Store* store_of(Index row) const;
  View view_of(const void* values, Index rows) const;
  Batch batch_of(const Store& store, Range rows) const;
  Batch scratch_batch(Worker& worker, Index rows) const;
  void copy_rows(Backend& backend, const Batch& to, const Batch& from) const;
  Batch read_as_stored(Worker& worker, std::span<const Range> runs) const;
  Batch read(Worker& worker, std::span<const Range> runs, Halves halves) const;
  Batch upload_from_host(Worker& worker, Range rows);
  Batch widened(Worker& worker, Batch batch) const;
  Batch made_ready(Worker& worker, Batch batch, Halves halves) const;
  bool is_conditioned() const {
    return type_ == source_.working_type && tiers_.on_device.size() == source_.range.size() &&
           !(source_.is_borrowed_as(type_) && conditioning_.changes_rows());
  }

  Executor& executor_;
  RowSource source_;
  Type type_;
  Tiers tiers_;
  Conditioning conditioning_;
  Store on_device_;
  Store on_host_;

  // If all the workers copied at once, they would all finish at once, and the bus would rest while they compute.
  using Uploads = std::counting_semaphore<2>;
  Uploads uploads_{2};
};

}  // namespace shardrun
