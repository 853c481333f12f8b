// How work is cut into shards and tiles: pure functions of shapes, ranks and memory.
#pragma once

#include "base/region.hpp"
#include "kernels/view.hpp"

namespace shardrun {

struct Workload {
  // A guess at the arithmetic that a GPU would spare one CPU core. One pass over a file has none: reading bounds it.
  double core_seconds = 0;
  Index model_bytes = 0;  // a guess at what must stay on the device throughout
  Index least_tile_bytes = 0;
};

// What a rank may use. Every rank has the same.
struct Budget {
  Index workers = 1;
  Index worker_bytes = 0;   // of buffers, for each worker
  Index staging_bytes = 0;  // of each piece that goes to or from a GPU
  Index tile_bytes = 0;     // of input a tile, where memory allows
  Index spare_bytes = 0;    // on the device, for a model and for data that is used again

  Index spare_host_bytes = 0;  // beside a GPU, for data that does not fit there

  // `device_bytes` equals `host_bytes` on the CPU.
  static Budget of(Index threads, Index host_bytes, Index device_bytes, bool on_gpu, const Workload& workload = {});

  // Elements a tile, if each takes `input_bytes` as read and `buffer_bytes` in all.
  Index tile_elements(Index input_bytes, Index buffer_bytes) const;
};

// The share of a rank's memory that HDF5's chunk caches may take.
constexpr Index chunk_cache_share(Index host_bytes) { return host_bytes / 4; }

enum class Axis : std::uint8_t { all, down_columns, along_rows };

// What an operation needs of its tiles.
struct Demands {
  Index input_bytes = 8;   // an element, as read
  Index buffer_bytes = 8;  // an element, in all of a worker's buffers
  Index line_bytes = 0;    // for each line in a tile
  Index alignment = 1;     // lines are cut only at multiples of this many steps
  Index whole_length = 0;  // lines up to this long are not cut at all
  Index least_rows = 1;    // long rows go this many a tile, where memory allows
  Index sweep_rows = 0;    // if not zero, go down many groups of columns together, about this many rows a tile
};

// Some steps of some lines.
struct Tile {
  Range lines;
  Range steps;
  Region region;
  Lines shape;
};

// An operation runs along lines: the rows, the columns, or all elements as one line. Lines go in groups, and each
// group is cut across into tiles.
//
// If the groups are few and long, every rank takes a stretch of each, and the ranks combine their results.
// Otherwise each rank takes whole lines, and needs nothing from the others.
class Plan {
 public:
  Plan(const Shape& shape, Axis axis, const Demands& demands, const Budget& budget, int rank, int ranks);

  static Index line_count(const Shape& shape, Axis axis);
  static Index line_length(const Shape& shape, Axis axis);

  bool ranks_share_lines() const { return shared_; }
  bool tiles_hold_whole_lines() const { return !shared_ && tile_steps_ >= length_; }
  Index length() const { return length_; }

  // This rank's part.
  Index groups() const { return my_lines_.pieces(group_lines_); }
  Index tiles_per_group() const { return std::max<Index>(my_steps_.pieces(tile_steps_), shared_ ? 0 : 1); }
  // Shared groups go in sweeps. A sweep takes the first tile of each of its groups, then the second, and so on.
  Index sweeps() const { return ceil_div(groups(), sweep_groups_); }
  Range groups_of(Index sweep) const { return Range{0, groups()}.piece(sweep, sweep_groups_); }
  Range lines_of(Range groups) const { return {lines_of(groups.begin).begin, lines_of(groups.end - 1).end}; }
  Range lines_of(Index group) const { return my_lines_.piece(group, group_lines_); }
  Tile tile(Index group, Index number) const;

 private:
  bool down_;
  Index lines_;
  Index length_;
  Index group_lines_ = 1;
  Index tile_steps_ = 1;
  Index sweep_groups_ = 1;
  bool shared_ = false;
  Range my_lines_;
  Range my_steps_;
};

}  // namespace shardrun
