// The files of one INPUT, joined by rows. Only a few are open at a time.
#pragma once

#include "array/open_part.hpp"

namespace shardrun {

class Stack {
 public:
  Stack(std::string text, PackedList<Part> parts, ChunkCache& cache);

  const std::string& name() const { return name_; }
  const Shape& shape() const { return shape_; }
  const PackedList<Part>& parts() const { return parts_; }
  std::shared_ptr<const Part> part(std::size_t number) const { return lookup_[static_cast<Index>(number)]; }
  // Equal for stacks of the same data sets in the same, unchanged files.
  const std::string& key() const { return key_; }

  // The first part that holds values, or the first that is not skipped if none does. The next four speak of that one
  // and of the others that hold values.
  std::size_t leading_part() const { return leading_part_; }
  bool is_reversed() const { return is_reversed_; }
  // One of each kind, where those with the same types and the same mark for missing values count as one.
  const std::vector<Packing>& packings() const { return packings_; }
  const ChunkFacts& largest_chunks() const { return largest_chunks_; }
  // Whether the values come from one data set, and not from several files or virtual sources.
  bool is_one_array() const { return arrays_ <= 1; }

  Index skipped_files() const { return skipped_files_; }
  const std::vector<Index>& first_rows() const { return first_rows_; }  // of each part, and the end
  std::size_t part_of(Index row) const { return std::ranges::upper_bound(first_rows_, row) - first_rows_.begin() - 1; }
  Range rows_of_part(std::size_t part) const { return {first_rows_[part], first_rows_[part + 1]}; }

  std::shared_ptr<const OpenPart> open(std::size_t part) const;

 private:
  void note_values_of(const Part& part);
  void join_shape(const Part& leading, const Part& part);

  std::string name_;
  PackedList<Part> parts_;
  PackedList<Part>::Lookup lookup_{parts_};
  ChunkCache& cache_;
  std::string key_;
  std::vector<Index> first_rows_{0};
  Shape shape_;
  std::size_t leading_part_ = 0;
  bool is_reversed_ = false;
  std::vector<Packing> packings_;
  ChunkFacts largest_chunks_;
  Index arrays_ = 0;
  Index skipped_files_ = 0;
  // Tiles go in order, so a file is seldom needed again once this many others have been.
  RecentlyUsed<OpenPart> open_{4};
};

}  // namespace shardrun
