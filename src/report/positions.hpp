// Where the values along one axis of a result are drawn, and what those places are called.
#pragma once

#include "array/calendar.hpp"
#include "report/array.hpp"
#include "report/axis.hpp"

namespace shardrun::report {

class Positions {
 public:
  // An axis without a coordinate, on which each value is drawn at its index.
  explicit Positions(std::string name, Index count = 0, Index stride = 1)
      : name_(std::move(name)), count_(count), stride_(stride) {}
  // `fallback` is the name of an axis that has none. The array must outlast this.
  Positions(const Array& array, std::size_t axis, std::string fallback);

  const std::string& name() const { return name_; }
  Index count() const { return count_; }
  Index stride() const { return stride_; }  // between neighbours in the array

  // A coordinate that neither rises nor falls throughout, or that has gaps, names the values but cannot place them.
  bool is_placed() const { return !knots_.empty(); }
  bool is_eastward() const;
  bool is_northward() const;
  bool is_time() const { return kind_ != Kind::number; }
  bool points_down() const { return points_down_; }  // as depth and pressure do
  bool is_category() const { return is_category_; }  // neighbours are unrelated, so no line should join them

  // The places are in order from this index to the last, and on from the first.
  Index first_drawn() const { return first_drawn_; }
  Number place_of(Index index) const;
  Index index_nearest(Number place) const;
  // Each value has a cell that reaches halfway to its neighbours. This covers all the cells.
  Extent extent() const;
  bool is_evenly_spaced() const;

  std::string text_at(Index index) const;  // such as "45.5", "Jan" or "1990-01-15"
  // The same, after the axis's name unless it is a time.
  std::string name_at(Index index) const { return (is_time() ? "" : name_ + " ") + text_at(index); }
  // Gives the side of a plot the title and the ticks of these positions.
  Axis describe(Axis axis) const;

 private:
  enum class Kind { number, instant, year_month, date, month, season };

  Kind kind_of(const Coordinate& coordinate) const;
  void place(Numbers values);
  // The place of the index that is drawn after `rank` others.
  Number place_in_order(Index rank) const;
  Index index_of_knot(Index knot) const;

  std::string name_;
  Index count_;
  Index stride_;
  const Array* array_ = nullptr;  // null without a coordinate
  std::size_t axis_ = 0;
  std::string units_;
  std::optional<TimeScale> time_scale_;
  Kind kind_ = Kind::number;
  bool is_whole_ = true;
  bool points_down_ = false;
  bool is_category_ = false;
  // The place of every index or, on a very long axis, of evenly spread indices with straight lines between them.
  Numbers knots_;
  Index first_drawn_ = 0;  // the index that the first knot stands for
};

// One of the lines or planes of an array: where it starts, and its positions on the other axes, such as "Jan, depth
// 50".
struct Layer {
  Index first = 0;
  std::string name;
};

// The leading axes of an array, one for each name in `fallbacks`.
std::vector<Positions> positions_of(const Array& array, const std::vector<std::string>& fallbacks);

Index count_of_layers(const std::vector<Positions>& axes);
// Up to `most` of the layers that these axes span, spread evenly from the first on.
std::vector<Layer> spread_layers(const std::vector<Positions>& axes, Index most);

}  // namespace shardrun::report
