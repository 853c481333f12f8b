#include "ops/reduce/figures.hpp"

#include <fmt/format.h>

#include "ops/common/values.hpp"
#include "report/array_figure.hpp"

namespace shardrun {
namespace {

constexpr Index most_statistics_rows = 32;
constexpr Index most_statistics_drawn = 12;

// A row for each of the first cells, which starts with the cell's position on each axis.
std::string statistics_table(const std::vector<report::Array>& stats, const std::vector<report::Positions>& axes) {
  using namespace report;
  const Index cells = stats.front().size();
  report::Cells headings;
  for (const Positions& axis : axes) headings.push_back(escaped(axis.name()));
  for (const auto& stat : stats) headings.push_back(stat.title());
  std::vector<report::Cells> rows(std::min(cells, most_statistics_rows));
  for (Index cell = 0; cell < std::ssize(rows); ++cell) {
    for (const Positions& axis : axes) rows[cell].push_back(axis.text_at(cell / axis.stride() % axis.count()));
    for (const auto& stat : stats) rows[cell].push_back(stat.text_at(cell));
  }
  return figure_html("values", "Values", table_html("numbers", headings, rows),
                     fmt::format("{} of {}.", rows.size(), grouped(cells)));
}

}  // namespace

report::Figures reduce_figures(const report::Result& result) {
  std::vector<report::Array> stats;
  for (const std::string& name : split_list(result.option("stats"))) {
    // The first release recorded a statistic as often as it was asked for.
    if (std::ranges::count(stats, name, &report::Array::name) == 0) stats.push_back(result.open(name));
  }
  result.require(
      !stats.empty() && std::ranges::count(stats, stats.front().shape(), &report::Array::shape) == std::ssize(stats),
      "its statistics differ in shape");

  report::Figures figures{.shows_stored_values = false};  // the data sets hold them
  const report::Array& first = stats.front();
  if (first.shape().empty()) {
    for (const auto& stat : stats) figures.values.emplace_back(stat.name(), stat.quantity_at(0));
    return figures;
  }
  const auto axes = positions_of(first, result.names_of_kept_axes(first.shape().size()));
  const Index drawn = std::min(std::ssize(stats), most_statistics_drawn);
  for (const auto& stat : std::span(stats).first(drawn))
    figures.plots += array_figure(stat, axes, report::escaped(stat.name()), {.figures = drawn});
  if (drawn < std::ssize(stats))
    figures.warnings.push_back(fmt::format("only the first {} of {} statistics are drawn", drawn, stats.size()));
  // The first corner of a map would say little.
  if (first.size() > 0 && (first.size() <= most_statistics_rows || first.size() == std::ranges::max(first.shape())))
    figures.tables = statistics_table(stats, axes);
  return figures;
}

}  // namespace shardrun
