#include "report/figures.hpp"

#include <fmt/format.h>

#include "report/charts.hpp"

namespace shardrun::report {

std::string curve_figure(const Array& array, std::string_view title, const std::string& x_title) {
  const std::vector curves{Curve::of(array)};
  return figure_html("curve", title, plot_of(curves, x_title, escaped(array.name())).svg(), caption_of(curves));
}

// A curve through the values of several columns would only zigzag between them.
Figures spread_figures(const Result& result, const char* dataset, std::string_view subject,
                       const std::string& x_title) {
  const Array array = result.open(dataset);
  return {.plots = histogram_figure(array, fmt::format("Histogram of the {}", subject), x_title) +
                   (array.columns() == 1
                        ? curve_figure(array, fmt::format("The {} by row", subject), result.name_of_line("row"))
                        : "")};
}

Figures no_figures(const Result& result) {
  return {.warnings = {fmt::format("this release has no plots for the command {}", result.command())}};
}

}  // namespace shardrun::report
