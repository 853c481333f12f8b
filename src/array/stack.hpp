// The data sets of one INPUT, joined by rows. Only a few of their files are open at a time.
#pragma once

#include "array/joined_axes.hpp"
#include "array/joined_dates.hpp"
#include "array/source.hpp"

namespace shardrun {

class Stack final : public Source {
 public:
  // `text` names it, unless there is only one part. Dates are given in the units of the first part, or as their
  // `field`.
  Stack(std::string text, PackedList<Part> parts, ChunkCache& cache, TimeField field = nullptr);

  void read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const override;
  std::string describe(Index row, Index column) const override;
  ReadNotes notes(Range rows) const override;
  std::vector<Auxiliary> auxiliaries() const override;
  void for_each_part(const std::function<void(const Part&)>& visit) const override;
  void add_to(Fingerprint& fingerprint) const override;

 private:
  void note_values_of(const Part& part);
  void join_shape(const Part& leading, const Part& part);
  const JoinedAxes& axes() const;
  std::optional<Coordinate> coordinate(std::size_t axis, Range indices) const;

  Index part_of(Index row) const { return std::ranges::upper_bound(first_rows_, row) - first_rows_.begin() - 1; }
  Range rows_of_part(Index part) const { return {first_rows_[part], first_rows_[part + 1]}; }
  // Calls visit(number of the part, its share of the rows as it counts them, how many of the rows come before those).
  void for_each_share(Range rows, const std::function<void(Index, Range, Index)>& visit) const;

  PackedList<Part> parts_;
  PackedList<Part>::Lookup lookup_{parts_};
  ChunkCache& cache_;
  std::vector<Index> first_rows_{0};  // of each part, and the end
  // The first part that holds values, or the first that is not skipped if none does. It gives the names of the axes.
  Index leading_part_ = 0;
  Index arrays_ = 0;
  bool differ_in_units_ = false;
  JoinedDates dates_;
  std::optional<Recoding> recoding_;
  // Only the commands that ask about the axes pay for them.
  mutable std::once_flag has_axes_;
  mutable std::optional<JoinedAxes> axes_;
  // Tiles go in order, so a file is seldom needed again once this many others have been.
  RecentlyUsed<OpenPart> open_{4};
};

}  // namespace shardrun
