// All that a rank must know of one data set in one file. It is plain data, so whoever opened the file can share it.
#pragma once

#include "array/axes_summary.hpp"
#include "formats/format.hpp"
#include "storage/file_status.hpp"

namespace shardrun {

// What to do with a NaN that the file does not declare missing.
enum class NanPolicy : std::uint8_t { propagate, skip, error };

struct ReadOptions {
  NanPolicy nan = NanPolicy::propagate;
  bool raw = false;
  std::vector<long double> missing;  // more stored values that are missing
  bool skips_absent = false;         // files that lack the data set
  bool joins_as_is = false;          // files are joined unchecked
  Inspection inspection;
};

struct Part : DescribedArray {
  Packing packing;
  std::optional<AxesSummary> summary;  // if it has rows, and is one of several that an INPUT names

  static Part of(const std::string& file, const std::string& path, const ReadOptions& options, ChunkCache& cache);
  static Part of(const Container& container, const std::string& path, const ReadOptions& options, ChunkCache& cache);
  // The same in two halves, so that a pool of openers can share the opening of many virtual sources.
  static Part begin(const Container& container, const std::string& path, const ReadOptions& options, ChunkCache& cache);
  void open_sources(const ReadOptions& options, const OpenerPool& openers, ChunkCache& cache);
  // The last step of opening. From here on, the part's conventions are those that apply.
  void settle_packing(const ReadOptions& options);

  // The one list of the files behind the values: the named file, the files that links lead through, virtual sources
  // and raw storage. One may come more than once.
  void for_each_file(const FileVisitor& visit) const;

  // How many values lie beyond the stored ones, and are missing for that reason.
  Index padding() const { return std::max<Index>(count_of(shape) - count_of(stored.shape), 0); }

  // Its type and what its numbers count in, without any values.
  Coordinate scale() const;

  Index rows() const { return rows_of(shape); }
  Index columns() const { return columns_of(shape); }

  // Of the matrix in which the values are stored, where a reversed array has one column for each of its rows.
  Index stored_columns() const { return is_reversed ? rows() : columns(); }
  // The stored row that holds a column of a reversed array, and the other way round.
  Index stored_row_of(Index column) const;
  Index column_of_stored(Index row) const;

  // "FILE:/path at row 3", for an element of the stored matrix.
  std::string describe_stored(Index element) const;
  std::string describe(Index row, Index column) const;

  template <class Archive>
  void serialize(Archive& archive) {
    DescribedArray::serialize(archive);
    archive(packing, summary);
  }
};

// "row 3", or "row 3, column 1" if there are several columns.
std::string describe_place(const Shape& shape, Index element);

}  // namespace shardrun
