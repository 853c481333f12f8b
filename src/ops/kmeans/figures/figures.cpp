#include "ops/kmeans/figures/figures.hpp"

#include <fmt/format.h>

#include "ops/kmeans/feature_record.hpp"
#include "ops/kmeans/figures/cluster_map.hpp"
#include "report/array_figure.hpp"
#include "report/charts.hpp"

namespace shardrun::report {
namespace {

constexpr Index most_bars = 64;
constexpr Index most_centroid_curves = 16;
constexpr Index most_table_rows = 32;
constexpr Index most_table_columns = 8;

std::string sizes_figure(const Numbers& sizes, const std::vector<Index>& by_size) {
  const Index k = std::ssize(sizes);
  const std::string caption = fmt::format("From {} to {}.", grouped(static_cast<Index>(sizes[by_size.back()])),
                                          counted(static_cast<Index>(sizes[by_size.front()]), "row"));
  if (k > most_bars) {
    Numbers sorted(k);
    std::ranges::transform(by_size, sorted.begin(), [&](Index cluster) { return sizes[cluster]; });
    return figure_html("sizes", "Cluster sizes",
                       plot_of({Curve::of_counts(sorted)}, Positions("clusters, from the largest"), "rows").svg(),
                       caption);
  }
  Plot plot({"cluster", {-0.6, k - 0.4L}, true}, Axis::from_zero("rows", sizes[by_size.front()], true));
  for (Index i = 0; i < k; ++i) {
    plot.bar({i - 0.36L, i + 0.36L}, {0, sizes[i]}, colour_class(i),
             fmt::format("cluster {}: {}", i, counted(static_cast<Index>(sizes[i]), "row")));
  }
  return figure_html("sizes", "Cluster sizes", plot.svg(), caption);
}

std::string convergence_figure(const Array& moved) {
  if (moved.size() == 0) return figure_html("convergence", "Convergence", "", "No iteration was run.");
  return figure_html("convergence", "Convergence",
                     plot_of({Curve::of(moved, 1)}, Positions("iteration"), "labels changed", {0, 1}).svg(),
                     fmt::format("Labels changed in the last of {}: {}.", counted(moved.size(), "iteration"),
                                 moved.text_at(moved.size() - 1)));
}

std::string sweep_figure(const Result& result, const std::string& measure, std::string_view title, Index kept) {
  const Numbers ks = result.open("sweep_k").read_all();
  const Array values = result.open("sweep_" + measure);
  const Index at = std::ranges::find(ks, kept) - ks.begin();
  result.require(at < values.size() && values.size() == std::ssize(ks), "its sweep does not hold the k that was kept");
  Curve curve = Curve::of(values);
  for (Point& point : curve.points) point.x = ks[static_cast<Index>(point.x)];
  Plot plot = plot_of({curve}, Positions("k"), measure);
  const Number value = values.at(at);
  if (std::isfinite(value)) plot.dot({static_cast<Number>(kept), value}, "kept c1", 7);
  return figure_html(measure, title, plot.svg(),
                     fmt::format("k = {} was kept, with {} {}.", kept, measure, rounded(values.text_of(value))));
}

std::string centroid_table(const Result& result, const Array& centroids, const Array& sizes,
                           const std::vector<Index>& by_size) {
  const Index columns = std::min(centroids.columns(), most_table_columns);
  Cells headings{"cluster", "rows"};
  const Positions features(centroids, 1, result.name_of_line("column"));
  for (Index column = 0; column < columns; ++column) headings.push_back(escaped(features.name_at(column)));
  std::vector<Cells> rows;
  for (const Index cluster : std::span(by_size).first(std::min(centroids.rows(), most_table_rows))) {
    rows.push_back({fmt::to_string(cluster), sizes.text_at(cluster)});
    for (const Number value : centroids.read(Range{0, columns}.shifted(cluster * centroids.columns())))
      rows.back().push_back(centroids.text_of(value));
  }
  return figure_html(
      "centroids", "Centroids", table_html("numbers", headings, rows),
      fmt::format("{} of {}, from the largest, and {} of {}.", rows.size(), counted(centroids.rows(), "cluster"),
                  columns, counted(centroids.columns(), "column")));
}

// The rows of a plain table have no order that their labels could show.
std::string labels_figure(const Result& result, const Array& labels) {
  auto axes = positions_of(labels, result.names_of_kept_axes(labels.shape().size()));
  if (!result.option("top").empty() && !axes.empty()) axes.pop_back();  // leaves the nearest
  if (axes.size() == 1 && !axes.front().is_placed()) return "";
  return array_figure(labels, std::move(axes), "Clusters", {.figures = 3, .are_labels = true});
}

// Features with coordinates make each centroid a curve, such as a seasonal cycle, or a map.
std::string centroids_figure(const Result& result, const Array& centroids) {
  if (result.has(kmeans::fields_name)) {
    const Array fields = result.open(kmeans::fields_name);
    Cells names = result.names_of_axes(fields.shape().size());
    names.at(0) = "cluster";
    return array_figure(fields, positions_of(fields, names), "Centroids", {.figures = 2});
  }
  const Positions features(centroids, 1, "");
  if (!features.is_placed()) return "";
  // A spread of the clusters would not have the colours that they have in the other figures.
  const Positions first("cluster", std::min(centroids.rows(), most_centroid_curves), centroids.columns());
  return curves_figure(
      centroids, 0, features, {first},
      first.count() < centroids.rows() ? fmt::format("The first {} centroids", first.count()) : "Centroids",
      first.count());
}

}  // namespace

Figures kmeans_figures(const Result& result) {
  const Array centroids = result.open("centroids");
  const Array sizes = result.open("sizes");
  const Index k = centroids.rows();
  result.require(centroids.shape().size() == 2 && centroids.size() > 0 && sizes.size() == k,
                 "/sizes does not fit /centroids");
  const Numbers counts = sizes.read_all();
  std::vector<Index> by_size(k);
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](Index cluster) { return counts[cluster]; });

  Figures figures;
  const Array labels = result.open("labels");
  const Index rows = labels.size();
  figures.values = {{"rows", fmt::to_string(rows)}, {"columns", fmt::to_string(centroids.columns())}};
  if (const Number unlabelled = rows - std::reduce(counts.begin(), counts.end()); unlabelled > 0)
    figures.values.emplace_back("rows labelled -1", sizes.text_of(unlabelled));
  figures.plots = labels_figure(result, labels) + centroids_figure(result, centroids) +
                  cluster_map(result, labels, centroids, by_size, figures.warnings) + sizes_figure(counts, by_size);
  if (result.text("method") != "minibatch") figures.plots += convergence_figure(result.open("moved"));
  if (result.has("sweep_k")) {
    figures.plots += sweep_figure(result, "inertia", "Inertia against k", k) +
                     sweep_figure(result, "score", "Calinski-Harabasz score against k", k);
  }
  figures.tables = centroid_table(result, centroids, sizes, by_size);
  return figures;
}

Figures predict_figures(const Result& result) {
  const Array labels = result.open("labels");
  const char* title = result.option("all-distances").empty() && result.option("top").empty()
                          ? "Distance to the nearest centroid"
                          : "Distances to the centroids";
  return {.plots = labels_figure(result, labels) + histogram_figure(labels, "Rows by cluster", "cluster") +
                   histogram_figure(result.open("distances"), title,
                                    result.option("squared").empty() ? "distance" : "squared distance")};
}

}  // namespace shardrun::report
