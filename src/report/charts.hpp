// Curves and histograms of arrays of any length, each with a caption that says how much was read.
#pragma once

#include "report/plot.hpp"
#include "report/positions.hpp"

namespace shardrun::report {

// Values that lie `stride` apart in an array.
struct Series {
  Index first = 0;
  Index count = 0;
  Index stride = 1;
};

struct Curve {
  std::vector<Point> points;  // true values at their places in the series; one that is not finite is a gap
  Index count = 0;
  Index read = 0;
  Index not_finite = 0;  // of those read
  bool is_whole = false;

  // `first_x` is the place of the first value.
  static Curve of(const Array& array, Series series, Index first_x = 0);
  static Curve of(const Array& array, Index first_x = 0) { return of(array, {0, array.size()}, first_x); }
  static Curve of_counts(const Numbers& counts);
};

// The vertical axis covers at least `y`.
Plot plot_of(std::vector<Curve> curves, const Positions& along, std::string y_title, Extent y = {});
std::string caption_of(const std::vector<Curve>& curves);

std::string histogram_figure(const Array& array, std::string_view title, std::string_view x_title);

}  // namespace shardrun::report
