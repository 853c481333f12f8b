#include <fmt/format.h>

#include "report/figures.hpp"
#include "report/plot.hpp"

namespace shardrun::report {
namespace {

constexpr std::string_view title = "Where the time went";
constexpr Index most_rank_bars = 64;

Number seconds_of(Index microseconds) { return microseconds / 1e6L; }

Cells spread_of(const std::string& name, std::vector<Index> microseconds) {
  std::ranges::sort(microseconds);
  const auto text = [&](std::size_t at) { return fmt::format("{:.6f}", seconds_of(microseconds[at])); };
  if (microseconds.size() == 1) return {name, text(0)};
  return {name, text(0), text(microseconds.size() / 2), text(microseconds.size() - 1)};
}

}  // namespace

std::string time_figure(const Result& result) {
  const Cells phases(report::phases.begin(), report::phases.end());
  std::vector<Index> totals(result.integers("rank_microseconds_start").size());
  if (totals.empty()) return figure_html("time", title, "", "This result does not record its times.");
  std::vector<std::vector<Index>> by_phase;
  std::vector<Cells> rows;
  for (const std::string& phase : phases) {
    const auto& times = by_phase.emplace_back(result.integers("rank_microseconds_" + phase));
    result.require(times.size() == totals.size(), "its times differ in their number of ranks");
    std::ranges::transform(totals, times, totals.begin(), std::plus());
    rows.push_back(spread_of(phase, times));
  }
  rows.push_back(spread_of("total", totals));

  const Range ranks{0, std::ssize(totals)};
  const Index per_bar = ranks.pieces(most_rank_bars);
  Plot plot(Axis::from_zero("seconds", seconds_of(std::ranges::max(totals))),
            {"rank", {-0.6, ranks.end - 0.4L}, true, true}, std::min<Index>(70 + 24 * ranks.end, 320));
  for (Index bar = 0; bar < ranks.pieces(per_bar); ++bar) {
    const Range group = ranks.piece(bar, per_bar);
    const Index rank = std::max_element(totals.begin() + group.begin, totals.begin() + group.end) - totals.begin();
    Extent time{0, 0};
    for (Index i = 0; i < std::ssize(phases); ++i) {
      time = {time.high, time.high + seconds_of(by_phase[i][rank])};
      plot.bar(time, {group.begin - 0.38L, group.end - 0.62L}, colour_class(i),
               fmt::format("rank {}, {}: {:.6f} s", rank, phases[i], time.span()));
    }
  }
  const Cells headings = ranks.end == 1 ? Cells{"phase", "seconds"} : Cells{"seconds", "least", "median", "most"};
  return figure_html("time", title, plot.svg() + legend_html(phases) + table_html("numbers", headings, rows),
                     counted(ranks.end, "rank") +
                         (per_bar > 1 ? fmt::format(". Each bar is the slowest of {} neighbours.", per_bar) : "."));
}

}  // namespace shardrun::report
