// What an operation reads: a matrix of unpacked values, some of which may be missing. It is a selection from a table,
// in which INPUTs stand side by side.
#pragma once

#include "array/delivery.hpp"
#include "array/selection.hpp"

namespace shardrun {

inline constexpr Index least_read_bytes = 16384;

class Input {
 public:
  Input(std::vector<std::unique_ptr<Stack>> stacks, const Selection& selection, const ReadOptions& options,
        Index cache_limit);

  const std::vector<std::unique_ptr<Stack>>& stacks() const { return stacks_; }
  std::string name() const;
  // Equal for inputs that give the same values.
  const std::string& key() const { return key_; }
  const Shape& shape() const { return shape_; }
  Index rows() const { return rows_of(shape_); }
  Index columns() const { return columns_of(shape_); }
  Index rows_before_selection() const { return all_rows_; }
  Index columns_left_out() const;
  // The rows of each stack that hold selected values, or more.
  Range rows_of_stacks() const;

  // NumPy's result type of all the values.
  Type value_type() const { return value_type_; }
  // What read() gives. It is wider where integers from several places leave no value free to mark the missing ones.
  Type type() const { return form_.type; }
  Missing missing() const { return form_.missing; }

  // Whether the neighbours in the file are those down a column.
  bool is_column_major() const { return transposed_ != stacks_.front()->is_reversed(); }
  bool is_chunked() const { return largest_chunks().rows > 0; }
  // How large a tile should be for its reads to be long and to keep every thread busy, and how many rows it should
  // have.
  Index least_tile_bytes() const;
  Index rows_per_tile() const { return is_column_major() ? least_read_bytes / size_of(type()) : 1; }
  // How large a tile should be for work that must go through all values in row-major order.
  Index least_ordered_tile_bytes(Index threads) const;
  // Going down a few columns at a time would decode wide chunks again and again. If so, this is how many rows a tile
  // should have in a sweep that takes all the columns in turn; otherwise it is zero.
  Index rows_per_sweep_tile() const;

  // "FILE:/path at row 3", counted in that file.
  std::string describe(Index element) const;

  // Threads may read at once.
  View read(const Region& region, void* to) const;
  // The same for a rectangle, whose columns become the rows of the tile.
  View read_transposed(const Region& region, void* to) const;
  // Whether read() would have refused some values that came from an input with the same key.
  bool refuses(const void* values, Index count) const { return first_refused(form_, values, count) != no_index; }

 private:
  void select(const Selection& selection, const Shape& table);
  void choose_form();
  ChunkFacts largest_chunks() const;
  // The table's columns, or its rows if it is transposed, behind some of the input's columns.
  std::vector<ColumnRun> runs_of(Range columns) const;
  std::size_t stack_of(Index column) const {
    return std::ranges::upper_bound(first_columns_, column) - first_columns_.begin() - 1;
  }
  void read_rectangle(const Region& region, StridedView destination) const;
  void read_table(Range rows, std::vector<ColumnRun> runs, StridedView destination) const;

  std::vector<std::unique_ptr<Stack>> stacks_;
  std::vector<Index> first_columns_{0};  // of each stack in the table, and the end
  bool transposed_;
  Index cache_limit_;
  Index all_rows_ = 0;
  Index all_columns_ = 0;
  Range rows_;
  std::vector<ColumnRun> selected_;  // each place is a column of this input
  Shape shape_;
  Type value_type_ = Type::f64;
  Form form_;
  std::string key_;
};

}  // namespace shardrun
