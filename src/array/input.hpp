// What an operation reads: a matrix of unpacked values, some of which may be missing. It is a selection from a table,
// in which sources stand side by side.
#pragma once

#include "array/selection.hpp"
#include "array/source.hpp"

namespace shardrun {

inline constexpr Index least_read_bytes = 16384;

class Input {
 public:
  Input(Sources sources, const Selection& selection, const ReadOptions& options, Index cache_limit);

  const Sources& sources() const { return sources_; }
  std::string name() const;
  // Equal for inputs that give the same values.
  const std::string& key() const { return key_; }
  // Of what is selected. Its functions may be called for as long as this input stays in place.
  Schema schema() const;
  const Shape& shape() const { return shape_; }
  Index rows() const { return rows_of(shape_); }
  Index columns() const { return columns_of(shape_); }
  // Whether it has two axes whatever its sources have, as when it takes some columns or has several sources.
  bool is_flattened() const { return is_flattened_; }
  Index rows_before_selection() const { return all_rows_; }
  Index columns_left_out() const;
  // The rows of each source that hold selected values, or more.
  Range rows_of_sources() const;

  // If each rank can read only its own rows: the first row of each rank, and the end. Otherwise it is empty.
  const std::vector<Index>& shard_bounds() const { return shard_bounds_; }
  // Lets each rank also read this many rows after its own. A collective call.
  void borrow_rows(Index count) const;

  // NumPy's result type of all the values.
  Type value_type() const { return value_type_; }
  // What read() gives. It is wider where integers from several places leave no value free to mark the missing ones.
  Type type() const { return form_.type; }
  Missing missing() const { return form_.missing; }

  // Whether the neighbours in the file are those down a column.
  bool is_column_major() const {
    return transposed_ != sources_.front()->hints().is_column_major && shard_bounds_.empty();
  }
  bool is_in_memory() const { return sources_.front()->hints().is_in_memory; }
  bool is_chunked() const { return largest_chunks().chunk_rows > 0; }
  // How large a tile should be for its reads to be long and to keep every thread busy, and how many rows it should
  // have.
  Index least_tile_bytes() const;
  Index rows_per_tile() const { return is_column_major() ? least_read_bytes / size_of(type()) : 1; }
  // A slice that takes little of each chunk needs small tiles, or one thread would decode all the chunks.
  Index most_tile_bytes() const;
  // How large a tile should be for work that must go through all values in row-major order.
  Index least_ordered_tile_bytes(Index threads) const;
  // Going down a few columns at a time would decode wide chunks again and again. If so, this is how many rows a tile
  // should have in a sweep that takes all the columns in turn; otherwise it is zero.
  Index rows_per_sweep_tile() const;

  // All of a source that rearranges this input's values, read under the same rules.
  Input viewed_through(std::shared_ptr<const Source> view) const {
    return {{std::move(view)}, {}, {.nan = form_.refuses_nan ? NanPolicy::error : NanPolicy::propagate}, cache_limit_};
  }

  // "FILE:/path at row 3", counted in that file.
  std::string describe(Index element) const;

  // Threads may read at once.
  View read(const Region& region, void* to) const;
  // The same for a rectangle, whose columns become the rows of the tile.
  View read_transposed(const Region& region, void* to) const;
  // The same for some columns of some rows, as a Source is read.
  void read_runs(Range rows, std::span<const ColumnRun> runs, StridedView destination) const;
  // The same as numbers, of which the missing ones are NaN.
  std::vector<long double> read_numbers(const Region& region) const;
  // What read() would give, if that lies in memory already.
  InPlace in_place(const Region& region) const;
  // How a kernel can read it, if it is one array on a GPU and the selection is a rectangle.
  std::optional<GpuArray> on_gpu() const;
  // Whether read() would have refused some values that came from an input with the same key.
  bool refuses(const void* values, Index count) const { return first_refused(form_, values, count) != no_index; }

 private:
  void select(const Selection& selection, const Shape& table);
  void choose_form();
  void find_shards();
  ReadHints largest_chunks() const;
  // Only then do the columns of the table have a name and a coordinate.
  bool has_one_column_axis() const { return sources_.size() == 1 && sources_.front()->schema().shape.size() == 2; }
  std::vector<std::string> dimension_names() const;
  std::optional<Coordinate> coordinate(std::size_t axis, Range indices) const;
  std::vector<std::string> labels(std::size_t axis) const;
  // The table's columns, or its rows if it is transposed, behind some of the input's columns.
  std::vector<ColumnRun> runs_of(Range columns) const;
  std::size_t source_of(Index column) const {
    return std::ranges::upper_bound(first_columns_, column) - first_columns_.begin() - 1;
  }
  void read_rectangle(const Region& region, StridedView destination) const;
  void read_table(Range rows, std::vector<ColumnRun> runs, StridedView destination) const;

  Sources sources_;
  std::vector<Index> first_columns_{0};  // of each source in the table, and the end
  bool transposed_;
  Index cache_limit_;
  bool is_flattened_;
  Index all_rows_ = 0;
  Index all_columns_ = 0;
  Range rows_;
  std::vector<ColumnRun> selected_;  // each place is a column of this input
  Shape shape_;
  std::vector<Index> shard_bounds_;
  std::vector<Packing> selected_packings_;
  Type value_type_ = Type::f64;
  Form form_;
  std::string key_;
};

}  // namespace shardrun
