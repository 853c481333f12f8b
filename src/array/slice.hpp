// A NumPy slice of another source. It reads the selected values, and small gaps between them where that is quicker.
#pragma once

#include "array/source.hpp"
#include "array/subscript.hpp"

namespace shardrun {

class Slice final : public Source {
 public:
  Slice(const std::shared_ptr<const Source>& whole, const Subscript& subscript);
  // `subscript` is the text that gave the picks, if any did.
  Slice(std::shared_ptr<const Source> whole, AxisPicks picks, std::string subscript = "");

  void read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const override;
  std::string describe(Index row, Index column) const override;
  ReadNotes notes(Range rows) const override;
  std::vector<Auxiliary> auxiliaries() const override;
  void for_each_part(const std::function<void(const Part&)>& visit) const override { whole_->for_each_part(visit); }
  std::string subscript() const override { return subscript_; }
  void add_to(Fingerprint& fingerprint) const override;

 private:
  bool keeps_rows() const { return !picks_.axes.empty() && picks_.axes.front() == std::size_t{0}; }
  // Equal for subscripts that select the same values in the same shape.
  std::string identity() const;
  void derive_hints();
  std::vector<std::string> dimension_names() const;
  std::optional<Coordinate> coordinate(std::size_t axis, Range indices) const;

  std::shared_ptr<const Source> whole_;
  std::string subscript_;
  AxisPicks picks_;
  Index first_element_ = 0;  // in the row-major order of the whole
  Shape lengths_;            // the shape, with one axis for a scalar
  Shape steps_;              // in that same order, from one index to the next along each axis
};

// The coordinate of some of the indices that a slice has `taken` of an axis.
std::optional<Coordinate> coordinate_at(const Progression& taken, Range indices,
                                        const std::function<std::optional<Coordinate>(Range)>& whole);

}  // namespace shardrun
