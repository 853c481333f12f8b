#include "ops/histogram/figures.hpp"

#include <fmt/format.h>

#include "report/plot.hpp"
#include "report/positions.hpp"

namespace shardrun {
namespace {

constexpr Index most_histogram_bars = 256;

// The bins of a result as bars. Where there are too many to see, each bar adds up several neighbours.
struct HistogramBars {
  Range bins;
  Index bins_a_bar;
  report::Numbers edges;  // as they are drawn, so these are logarithms on a logarithmic axis

  HistogramBars(const report::Array& stored_edges, bool is_logarithmic)
      : bins{0, stored_edges.size() - 1}, bins_a_bar(bins.pieces(most_histogram_bars)) {
    for (Index bar = 0; bar <= count(); ++bar) {
      const report::Number edge = stored_edges.at(std::min(bar * bins_a_bar, bins.end));
      edges.push_back(is_logarithmic ? std::log10(edge) : edge);
    }
  }

  Index count() const { return bins.pieces(bins_a_bar); }

  report::Numbers heights(const report::Array& counts, Index first) const {
    report::Numbers sums;
    for (Index bar = 0; bar < count(); ++bar) {
      const report::Numbers values = counts.read(bins.piece(bar, bins_a_bar).shifted(first));
      sums.push_back(std::reduce(values.begin(), values.end()));
    }
    return sums;
  }

  void draw_filled(report::Plot& plot, const report::Numbers& heights, const report::Array& counts) const {
    for (Index bar = 0; bar < count(); ++bar) {
      if (std::isfinite(heights[bar]) && heights[bar] > 0)
        plot.bar({edges[bar], edges[bar + 1]}, {0, heights[bar]}, "bin c0", counts.text_of(heights[bar]));
    }
  }

  // Filled bars of several histograms would hide each other.
  void draw_outline(report::Plot& plot, const report::Numbers& heights, Index colour) const {
    std::vector<report::Point> corners;
    for (Index bar = 0; bar < count(); ++bar)
      corners.insert(corners.end(), {{edges[bar], heights[bar]}, {edges[bar + 1], heights[bar]}});
    plot.line(corners, report::colour_class(colour));
  }
};

}  // namespace

report::Figures histogram_figures(const report::Result& result) {
  using namespace report;
  const auto counts = result.open("counts");
  const auto edges = result.open("edges");
  result.require(!counts.shape().empty() && edges.size() > 1 && counts.shape().back() + 1 == edges.size(),
                 "/edges does not fit /counts");
  const bool is_logarithmic = !result.option("log").empty();
  const HistogramBars bars(edges, is_logarithmic);
  result.require(std::ranges::all_of(bars.edges, [](Number edge) { return std::isfinite(edge); }),
                 "an edge cannot be drawn");

  const auto groups = positions_of(counts, result.names_of_kept_axes(counts.shape().size() - 1));
  std::vector<Numbers> heights;
  report::Cells names;
  Extent tallest{0, 0};
  for (const Layer& layer : spread_layers(groups, most_curves)) {
    for (const Number height : heights.emplace_back(bars.heights(counts, layer.first))) tallest.include(height);
    names.push_back(escaped(layer.name));
  }

  auto across = report::Axis::around(with_units("value", edges.units()), {bars.edges.front(), bars.edges.back()});
  if (is_logarithmic) across.ticks = logarithmic_ticks;
  const char* measure = result.option("weights").empty() ? "count" : "sum of the weights";
  Plot plot(std::move(across), report::Axis::from_zero(measure, tallest.high, counts.is_whole()));
  if (heights.size() == 1) bars.draw_filled(plot, heights.front(), counts);
  for (Index i = 0; heights.size() > 1 && i < std::ssize(heights); ++i) bars.draw_outline(plot, heights[i], i);

  std::string caption =
      fmt::format("{} from {} to {}{}.", counted(bars.bins.size(), "bin"), rounded(edges.text_at(0)),
                  rounded(edges.text_at(bars.bins.end)), is_logarithmic ? ", on a logarithmic axis" : "");
  if (bars.bins_a_bar > 1) caption += fmt::format(" Each bar adds up {} of them.", grouped(bars.bins_a_bar));
  if (const Index all = count_of_layers(groups); all > most_curves)
    caption += fmt::format(" {} of {}, evenly spread.", most_curves, counted(all, "histogram"));
  return {.plots =
              figure_html("histogram", "Histogram", plot.svg() + (groups.empty() ? "" : legend_html(names)), caption)};
}

}  // namespace shardrun
