// How work is cut into shards and tiles: pure functions of shapes, ranks and memory.
#pragma once

#include <optional>
#include <string>

#include "core/region.hpp"
#include "kernels/view.hpp"

namespace shardrun {

// A CPU tile should still be in the core's cache when the read returns.
inline constexpr Index cpu_tile_bytes = 1 << 18;

struct Workload {
  // A guess at the arithmetic that a GPU would spare one CPU core. One pass over a file has none: reading bounds it.
  double core_seconds = 0;
  Index model_bytes = 0;  // a guess at what must stay on the device throughout
  Index least_tile_bytes = 0;
  Index most_tile_bytes = no_index;  // it overrides the least
  bool is_for_cpu = false;           // only the disk bounds it, and it has no GPU kernels
  bool keeps_rows = false;           // it passes over them many times, as k-means does
  bool lies_on_gpu = false;          // with its results, so that nothing is read or written

  // A GPU is then fastest with one queue of large tiles.
  bool needs_one_worker() const { return lies_on_gpu && !keeps_rows; }
};

// What a rank may use. Every rank has the same.
struct Budget {
  Index host_bytes = 0;
  Index workers = 1;
  Index worker_bytes = 0;   // of buffers, for each worker
  Index staging_bytes = 0;  // of each piece that goes to or from a GPU
  Index tile_bytes = 0;     // of input a tile, where memory allows
  Index spare_bytes = 0;    // on the device, for a model and for data that is used again

  Index spare_host_bytes = 0;  // beside a GPU, for data that does not fit there

  // `gpu_bytes` is zero on the CPU. `resident_bytes` of the host's are taken already.
  static Budget of(Index threads, Index host_bytes, Index gpu_bytes, const Workload& workload = {},
                   Index resident_bytes = 0);

  // Elements a tile, if each takes `input_bytes` as read and `buffer_bytes` in all.
  Index tile_elements(Index input_bytes, Index buffer_bytes) const;
};

// The share of a rank's memory that HDF5's chunk caches may take.
constexpr Index chunk_cache_share(Index host_bytes) { return host_bytes / 4; }

// `down_slabs` takes a shape of three axes, and goes along the middle one: down the columns of one matrix after
// another.
enum class Axis : std::uint8_t { all, down_columns, along_rows, down_slabs };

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

// Work that is still to do: some ranges of steps of some lines.
struct WorkRange {
  Range lines;
  std::vector<Range> steps;  // in rising order
  std::string state;         // what the other steps have left for these, in equal parts a line

  template <class Archive>
  void serialize(Archive& archive) {
    archive(lines, steps, state);
  }
};

// Some of the ranges. `share` counts through them as if they lay end to end.
std::vector<Range> ranges_within(const std::vector<Range>& ranges, Range share);

// An operation runs along lines: the rows, the columns, or all elements as one line. Lines go in groups, and each
// group is cut across into tiles.
//
// If the groups are few and long, every rank takes some steps of each, and the ranks combine their results. A plan then
// covers one group, or one sweep of groups, and a round is the next tile of each. Otherwise each rank takes whole lines
// and needs nothing from the others, and a round is all the tiles of one group.
class Plan {
 public:
  // With `own_rows`, each rank takes the rows that it holds. A cut within a line then moves up to the alignment.
  // The rows of slabs count through all of them.
  Plan(const Shape& shape, Axis axis, const Demands& demands, const Budget& budget, int rank, int ranks,
       const WorkRange& work, std::optional<Range> own_rows = {});

  static Index line_count(const Shape& shape, Axis axis);
  static Index line_length(const Shape& shape, Axis axis);
  static WorkRange whole(const Shape& shape, Axis axis) {
    return {{0, line_count(shape, axis)}, {{0, line_length(shape, axis)}}};
  }

  bool ranks_share_lines() const { return shared_; }
  bool tiles_hold_whole_lines() const { return !shared_ && tile_steps_ >= length_; }
  // The first of the work range's lines, or all of them.
  Range lines() const { return lines_; }

  // This rank's part.
  Index groups() const { return groups_in(my_lines_); }
  Range lines_of(Index group) const {
    const Index groups_a_period = ceil_div(period_, group_lines_);
    return my_lines_.piece(group / groups_a_period, period_).piece(group % groups_a_period, group_lines_);
  }
  Index rounds() const { return shared_ ? tiles_a_group() : groups(); }
  Index tiles_a_round() const { return shared_ ? groups() : tiles_a_group(); }
  Index tiles() const { return rounds() * tiles_a_round(); }
  Tile tile(Index number) const;
  // What is left after some rounds.
  WorkRange rest(Index rounds_done) const;

 private:
  void take_slabs(int ranks, bool has_own_rows);
  void group_slabs(const Demands& demands, const Budget& budget);
  Index groups_in(Range lines) const {
    return lines.size() / period_ * ceil_div(period_, group_lines_) + ceil_div(lines.size() % period_, group_lines_);
  }
  Index size_tiles(Index lines, const Demands& demands, const Budget& budget, Index all_workers);
  void take_steps(const std::vector<Range>& steps, Range share);
  Index tiles_a_group() const { return std::max<Index>(first_tiles_.back(), shared_ ? 0 : 1); }
  Range steps_of(Index number) const;

  bool down_;
  Index slab_lines_;  // that lie side by side
  Index length_;
  Index group_lines_ = 1;
  Index period_ = 1;  // a new group starts after this many lines, so that none holds parts of two slabs
  Index tile_steps_ = 1;
  bool shared_ = false;
  Range lines_;
  Range my_lines_;
  std::vector<Range> my_steps_;
  std::vector<Index> first_tiles_{0};  // of each of my_steps_, and the end
};

}  // namespace shardrun
