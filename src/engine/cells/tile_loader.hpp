// Brings a tile to a worker's device, with its weights and the groups of its keys.
#pragma once

#include "engine/cells/task_grid.hpp"
#include "kernels/cells/find_groups.hpp"

namespace shardrun::cells {

// Waits for the device.
Magnitudes measure(Worker& worker, const View& values);

class TileLoader {
 public:
  // The values are widened to `type`. It may keep `spare_bytes` of the device's memory. A collective call.
  TileLoader(Executor& executor, const Reduction& reduction, const Tiling& tiling, Type type, Index spare_bytes);

  // What load() takes of a worker's memory for each value.
  static Index bytes_a_value(const Reduction& reduction, Type type);

  // Gives nothing if none of the values belongs to the box. Threads may call at once.
  std::optional<CellTile> load(Worker& worker, const CellBox& box, const Box& tile) const;

 private:
  // Weights or keys. Those that many tiles share are read once.
  struct Companion {
    const Input* input = nullptr;
    Type type = Type::f64;
    int operand = 0;
    Buffer memory;
    Missing missing;

    void keep_if_small(Executor& executor, Index data_values, Index spare_bytes);
    View load(Worker& worker, const Box& tile) const;
  };

  void index_groups(Backend& backend);
  CellTile lay_out(const CellBox& box, const Box& tile) const;
  bool load_groups(Worker& worker, const CellBox& box, const Box& tile, CellTile& loaded) const;
  void load_weights(Worker& worker, const Box& tile, CellTile& loaded) const;

  const Reduction& reduction_;
  const Tiling& tiling_;
  Type type_;
  Companion keys_;
  Companion weights_;
  GroupIndex index_;
  Buffer index_keys_;
  Buffer index_starts_;
};

}  // namespace shardrun::cells
