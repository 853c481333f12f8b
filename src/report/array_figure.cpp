#include "report/array_figure.hpp"

#include <fmt/format.h>

#include "report/charts.hpp"
#include "report/html.hpp"

namespace shardrun::report {
namespace {

constexpr Index most_of_a_short_axis = 6;

bool is_geographic(const Positions& axis) { return axis.is_eastward() || axis.is_northward(); }

// Leaves at most two axes to be drawn, and returns the others. Those are first the axes of one value, then those that
// are not geographic: the short ones, and then the leading ones.
std::vector<Positions> take_layer_axes(std::vector<Positions>& axes) {
  const auto worth = [](const Positions& axis) {
    return axis.count() == 1 ? 0 : is_geographic(axis) ? 3 : axis.count() <= most_of_a_short_axis ? 1 : 2;
  };
  std::vector<Positions> taken;
  while (axes.size() > 1) {
    const auto least = std::ranges::min_element(axes, {}, worth);
    if (axes.size() == 2 && least->count() > 1) break;
    taken.push_back(std::move(*least));
    axes.erase(least);
  }
  std::ranges::stable_sort(taken, std::greater(), &Positions::stride);
  return taken;
}

}  // namespace

std::string curves_figure(const Array& array, Index first, const Positions& along, const std::vector<Positions>& others,
                          std::string_view title, Index most) {
  std::vector<Curve> curves;
  Cells names;
  for (const Layer& layer : spread_layers(others, most)) {
    curves.push_back(Curve::of(array, {first + layer.first, along.count(), along.stride()}));
    names.push_back(escaped(layer.name));
  }
  const Index all = count_of_layers(others);
  const bool has_legend = all > 1 || std::ranges::any_of(others, &Positions::is_placed);
  return figure_html(
      "curve", title, plot_of(curves, along, array.title()).svg() + (has_legend ? legend_html(names) : ""),
      (all > most ? fmt::format("{} of {}, evenly spread. ", most, counted(all, "curve")) : "") + caption_of(curves));
}

std::string array_figure(const Array& array, std::vector<Positions> axes, std::string_view title, MapStyle style,
                         Index first) {
  if (axes.empty() || array.size() == 0) return "";
  std::vector<Positions> others = take_layer_axes(axes);
  if (axes.size() == 2 && count_of_layers(others) == 1 && !style.are_labels &&
      !std::ranges::all_of(axes, is_geographic)) {
    // A few long lines, such as the seasons along a latitude, read better as curves than as a thin map.
    const bool is_first_short = axes[0].count() < axes[1].count();
    const Positions& few = axes[is_first_short ? 0 : 1];
    if (few.count() <= most_of_a_short_axis && axes[is_first_short ? 1 : 0].count() > 2 * most_of_a_short_axis) {
      others.push_back(few);
      axes.erase(axes.begin() + (is_first_short ? 0 : 1));
    }
  }
  const std::string titled = fmt::format("{} by {}", title, escaped(axes[0].name()));
  // A line from label to label would suggest that they have an order, so they become a strip of colours.
  if (axes.size() == 1 && style.are_labels)
    return map_figure(array, first, Positions("", 1), axes[0], others, titled, style);
  if (axes.size() == 1) return curves_figure(array, first, axes[0], others, titled);
  return map_figure(array, first, axes[0], axes[1], others, titled + " and " + escaped(axes[1].name()), style);
}

}  // namespace shardrun::report
