#include "report/charts.hpp"

#include <fmt/format.h>

#include "report/html.hpp"
#include "report/sampling.hpp"

namespace shardrun::report {
namespace {

constexpr Index most_values_read = 1 << 21;
constexpr Index buckets = 512;  // about one for each pixel
constexpr Index most_marked_points = 48;
constexpr int most_bins = 64;

bool is_finite_number(Number value) { return std::isfinite(value); }

// Min-max decimation: keeps the extremes of each bucket, so that no spike is lost, and the two ends of the series.
Curve trace(Index count, Index most_read, Index first_x, const std::function<Numbers(Range)>& read) {
  Curve curve{.count = count};
  for (const Range block : sample_blocks(count, most_read, buckets)) {
    const Numbers values = read(block);
    std::vector<Point> finite;
    for (Index i = 0; i < block.size(); ++i) {
      if (std::isfinite(values[i])) finite.push_back({static_cast<Number>(first_x + block.begin + i), values[i]});
    }
    curve.read += block.size();
    curve.not_finite += block.size() - std::ssize(finite);
    if (finite.empty()) {
      curve.points.push_back({static_cast<Number>(first_x + block.begin), values.front()});
      continue;
    }
    const auto [lowest, highest] = std::ranges::minmax(finite, {}, &Point::y);
    std::ranges::copy_if(finite, std::back_inserter(curve.points), [&, low = lowest.x, high = highest.x](Point point) {
      return point.x == low || point.x == high || point.x == first_x || point.x == first_x + count - 1;
    });
  }
  return curve;
}

std::string coverage(Index count, Index read, Index not_finite) {
  if (count == 0) return "There are no values.";
  std::string text = read == count ? fmt::format("From all {}.", counted(count, "value"))
                                   : fmt::format("From a sample: {} of {} values, in blocks spread from first to last.",
                                                 grouped(read), grouped(count));
  if (not_finite > 0) text += fmt::format(" Left out as missing, NaN or infinite: {}.", grouped(not_finite));
  return text;
}

struct Bins {
  Number start = 0;
  Number width = 1;
  std::vector<Index> counts;

  Bins(const Numbers& values, Extent extent, bool is_whole) {
    const Number for_constant = is_whole || extent.low == 0 ? 1 : std::abs(extent.low) / most_bins;
    width =
        round_step(extent.span() > 0 ? std::max<Number>(extent.span() / most_bins, is_whole ? 1 : 0) : for_constant);
    start = std::min(extent.low, std::floor(extent.low / width) * width);
    counts.resize(bin_of(extent.high) + 1);
    for (const Number value : values) ++counts[bin_of(value)];
  }

  std::size_t bin_of(Number value) const { return static_cast<std::size_t>((value - start) / width); }
  Number edge(std::size_t bin) const { return start + bin * width; }
};

}  // namespace

Curve Curve::of(const Array& array, Series series, Index first_x) {
  const Index most_read = std::max(buckets, most_values_read / std::max<Index>(series.stride, 1));
  Curve curve = trace(series.count, most_read, first_x, [&](Range block) {
    std::vector<Index> indices(block.size());
    std::iota(indices.begin(), indices.end(), block.begin);
    return array.pick(series.first, series.stride, indices);
  });
  curve.is_whole = array.is_whole();
  return curve;
}

Curve Curve::of_counts(const Numbers& counts) {
  Curve curve = trace(std::ssize(counts), std::ssize(counts), 1,
                      [&](Range block) { return Numbers(counts.begin() + block.begin, counts.begin() + block.end); });
  curve.is_whole = true;
  return curve;
}

Plot plot_of(std::vector<Curve> curves, const Positions& along, std::string y_title, Extent y) {
  Extent x;
  for (Curve& curve : curves) {
    std::ranges::rotate(curve.points, std::ranges::lower_bound(curve.points, along.first_drawn(), {}, &Point::x));
    for (Point& point : curve.points) {
      point.x = along.place_of(static_cast<Index>(point.x));
      x.include(point.x);
      y.include(point.y);
    }
  }
  // One time, such as 1e9 seconds, would get a margin of years.
  if (x.span() == 0 && along.is_time()) x = along.extent();
  Plot plot(along.describe(Axis::around("", x, true)),
            Axis::around(std::move(y_title), y, std::ranges::all_of(curves, &Curve::is_whole)));
  for (Index i = 0; i < std::ssize(curves); ++i) {
    const bool is_scatter = along.is_category() && curves[i].count <= buckets;
    if (!is_scatter) plot.line(curves[i].points, colour_class(i));
    if (!is_scatter && curves[i].count > most_marked_points) continue;
    for (const Point& point : curves[i].points) {
      if (std::isfinite(point.y)) plot.dot(point, colour_class(i), 3);
    }
  }
  return plot;
}

std::string caption_of(const std::vector<Curve>& curves) {
  Curve all;
  for (const Curve& curve : curves) {
    all.count += curve.count;
    all.read += curve.read;
    all.not_finite += curve.not_finite;
  }
  const bool is_thinned = !curves.empty() && curves.front().count > 2 * buckets;
  return coverage(all.count, all.read, all.not_finite) +
         (is_thinned ? fmt::format(" A line joins the lowest and highest in each of {} stretches.", buckets) : "");
}

std::string histogram_figure(const Array& array, std::string_view title, std::string_view x_title) {
  const auto blocks = sample_blocks(array.size(), most_values_read, buckets);
  Numbers values;
  for (const Range block : blocks)
    std::ranges::copy_if(array.read(block), std::back_inserter(values), is_finite_number);
  const Index read = size_of(blocks);
  const std::string caption = coverage(array.size(), read, read - std::ssize(values));
  if (values.empty()) return figure_html("histogram", title, "", caption);

  const auto [low, high] = std::ranges::minmax(values);
  const Bins bins(values, {low, high}, array.is_whole());
  // A bin that holds one integer is centred on it.
  const Number shift = array.is_whole() && bins.width == 1 ? 0.5 : 0;
  const Extent edges{bins.start - shift, bins.edge(bins.counts.size()) - shift};
  const Number room = bins.counts.size() == 1 ? 4 * bins.width : 0;
  Plot plot(
      Axis::around(with_units(x_title, array.units()), {edges.low - room, edges.high + room}, array.is_whole()),
      Axis::from_zero(read == array.size() ? "count" : "count in the sample", std::ranges::max(bins.counts), true));
  for (std::size_t i = 0; i < bins.counts.size(); ++i) {
    if (bins.counts[i] == 0) continue;
    plot.bar({bins.edge(i) - shift, bins.edge(i + 1) - shift}, {0, static_cast<Number>(bins.counts[i])}, "bin c0",
             grouped(bins.counts[i]));
  }
  return figure_html("histogram", title, plot.svg(),
                     fmt::format("{}{} {} from {} to {}.", caption,
                                 array.is_whole() && bins.width > 1
                                     ? fmt::format(" Each bar covers {} whole numbers.", array.text_of(bins.width))
                                     : "",
                                 read == array.size() ? "They run" : "The sample runs", rounded(array.text_of(low)),
                                 rounded(array.text_of(high))));
}

}  // namespace shardrun::report
