#include "ops/scan/figures.hpp"

#include "report/array_figure.hpp"

namespace shardrun {
namespace {

// The neighbouring axes along which the scan ran.
Range scanned_axes(const report::Result& result, Index rank) {
  const auto numbers = result.axes();
  if (result.option("axis") == "all" || rank == 1) return {0, rank};
  const Range axes = numbers.empty() ? Range{1, rank} : Range{numbers.front(), numbers.back() + 1};
  result.require(0 <= axes.begin && axes.size() > 0 && axes.end <= rank, "its axes do not fit /scan");
  return axes;
}

}  // namespace

report::Figures scan_figures(const report::Result& result) {
  using report::Positions;
  const auto scan = result.open("scan");
  if (scan.size() == 0) return {};
  report::Figures figures{.values = {{"last value", scan.quantity_at(scan.size() - 1)}}};
  if (scan.shape().empty()) return figures;

  auto others = positions_of(scan, result.names_of_axes(scan.shape().size()));
  const Range axes = scanned_axes(result, std::ssize(others));
  const std::vector<Positions> scanned(others.begin() + axes.begin, others.begin() + axes.end);
  others.erase(others.begin() + axes.begin, others.begin() + axes.end);
  const Index length = count_of_layers(scanned);
  const Positions along = length == scanned.front().count()
                              ? scanned.front()
                              : Positions("element, in row-major order", length, scanned.back().stride());
  figures.plots = curves_figure(scan, 0, along, others, "Running " + report::escaped(result.option("op")));
  if (others.size() >= 2) figures.plots += array_figure(scan, others, "Last values", {}, (length - 1) * along.stride());
  return figures;
}

}  // namespace shardrun
