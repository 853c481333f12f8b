#include "report/figures.hpp"

#include <fmt/format.h>

#include "report/array_figure.hpp"
#include "report/charts.hpp"

namespace shardrun::report {

Figures spread_figures(const Result& result, const char* dataset, std::string_view subject,
                       const std::string& x_title) {
  const Array array = result.open(dataset);
  const auto axes = positions_of(array, result.names_of_kept_axes(array.shape().size()));
  return {.plots = histogram_figure(array, fmt::format("Histogram of the {}", subject), x_title) +
                   array_figure(array, axes, fmt::format("The {}", subject))};
}

Figures no_figures(const Result& result) {
  return {.warnings = {fmt::format("this release has no plots for the command {}", result.command())}};
}

}  // namespace shardrun::report
