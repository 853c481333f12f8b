// One SVG picture with two axes. Marks are placed in the data's units, and the style sheet colours them by class.
#pragma once

#include <span>

#include "kernels/portable.hpp"
#include "report/axis.hpp"

namespace shardrun::report {

inline constexpr Index colour_count = 32;
// More curves than this in one plot are hard to tell apart.
inline constexpr Index most_curves = 8;

std::string colour_class(Index number);
std::string legend_html(const std::vector<std::string>& names);

class Plot {
 public:
  static constexpr int usual_width = 540;
  static constexpr int usual_height = 260;

  Plot(Axis x, Axis y, int height = usual_height, int width = usual_width)
      : x_(std::move(x)), y_(std::move(y)), width_(width), height_(height) {}

  // The ticks and titles lie around the area in which marks are drawn.
  static int width_within(int width);
  static int height_around(int inner_height);

  // Widens one axis until a unit is as long on both, so that distances are true.
  void equalize_units();

  // Stretches a picture over the whole area.
  void fill(std::string_view data_url);
  void dot(Point at, std::string_view classes, double radius);
  void label(Point at, std::string_view text);
  void bar(Extent x, Extent y, std::string_view classes, std::string_view tip);
  // The line has a gap at each point that is not finite.
  void line(std::span<const Point> points, std::string_view classes);

  std::string svg() const;

 private:
  double across(Number x) const;
  double down(Number y) const;
  int inner_width() const { return width_within(width_); }
  int inner_height() const;

  Axis x_;
  Axis y_;
  int width_;
  int height_;
  std::string marks_;
};

}  // namespace shardrun::report
