#include "ops/reduce/figures.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace shardrun {

report::Figures reduce_figures(const report::Result& result) {
  using namespace report;
  constexpr Index most_table_lines = 32;
  const std::string axis = result.option("axis");
  const std::string line = result.name_of_line(axis == "0" ? "column" : "row");
  const report::Cells stats = split_list(result.option("stats"));
  Figures figures{.shows_stored_values = false};  // the data sets hold them
  report::Cells headings{line};
  std::vector<report::Cells> rows;
  Index lines = 0;
  for (const std::string& stat : stats) {
    if (std::ranges::count(stats.data(), &stat, stat) > 0) continue;  // it was asked for twice
    const auto array = result.open(stat);
    if (axis == "all") {
      result.require(array.size() == 1, "a statistic of all values is not one number");
      figures.values.emplace_back(stat, array.text_at(0));
      continue;
    }
    figures.plots += curve_figure(array, fmt::format("{} of each {}", escaped(stat), line), line);
    headings.push_back(escaped(stat));
    lines = array.size();
    for (Index i = 0; i < std::min(lines, most_table_lines); ++i) {
      if (i == std::ssize(rows)) rows.push_back({fmt::to_string(i)});
      rows[i].push_back(array.text_at(i));
    }
  }
  if (!rows.empty()) {
    figures.tables = figure_html("values", "Values", table_html("numbers", headings, rows),
                                 fmt::format("{} of {}.", rows.size(), counted(lines, line)));
  }
  return figures;
}

}  // namespace shardrun
