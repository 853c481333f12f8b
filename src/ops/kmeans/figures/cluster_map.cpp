#include "ops/kmeans/figures/cluster_map.hpp"

#include "array/as_matrix.hpp"
#include "core/error.hpp"
#include "ops/kmeans/figures/components.hpp"
#include "report/origin.hpp"
#include "report/plot.hpp"
#include "report/sampling.hpp"

namespace shardrun::report {
namespace {

constexpr Index most_rows = 4000;
constexpr Index most_centroids = 1000;
constexpr Index most_numbered_centroids = 32;
constexpr Index most_values = 1 << 22;  // of the rows, and again of the centroids
constexpr Index least_rows = 8;
constexpr Index most_blocks = 500;
constexpr Index most_values_decoded = 1 << 28;
constexpr int height = 598;  // two plots of the usual height, with their captions

struct Members {
  std::vector<Numbers> rows;
  std::vector<Index> clusters;
  Index unlabelled = 0;
};

Index affordable_rows(Index columns, Index most) { return std::clamp(most_values / columns, least_rows, most); }

// How many blocks of rows to sample. Each may cost the decoding of whole chunks, so large chunks allow fewer.
Index affordable_blocks(const Input& table) {
  Index values_a_block = 1;
  for (const auto& source : table.sources()) values_a_block += source->hints().chunk_rows * source->schema().columns();
  if (table.rows() * table.columns() <= most_values_decoded) return most_blocks;
  return std::clamp(most_values_decoded / values_a_block, least_rows, most_blocks);
}

bool are_finite(const Numbers& row) {
  return std::ranges::all_of(row, [](Number value) { return std::isfinite(value); });
}

// The columns in which a centroid is missing were left out, and count as zero.
void leave_out_columns(Numbers& row, const Numbers& centroid) {
  for (std::size_t i = 0; i < row.size(); ++i) row[i] = std::isnan(centroid[i]) ? 0 : row[i];
}

void to_unit_length(Numbers& row) {
  const Number length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), Number{0}));
  for (Number& value : row) value /= length;
}

// An earlier release recorded none, and took all but the first.
std::vector<bool> feature_axes(const Result& result, const Input& table) {
  const std::vector<Index> numbers = result.integers("axes");
  std::vector<bool> axes(table.shape().size());
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    axes[axis] = numbers.empty() ? axis > 0 : std::ranges::count(numbers, axis) > 0;
  return axes;
}

Members sample_rows(const Result& result, const Array& labels, const Numbers& centroid) {
  const Index columns = std::ssize(centroid);
  const bool is_cosine = result.text("metric") == "cosine";
  const Input whole = reopen_table(result);
  const auto matrix = as_matrix(whole, feature_axes(result, whole));
  const Input& table = *matrix;
  if (table.rows() != labels.size() || table.columns() != columns)
    throw bad_input("the input has changed in shape since the run");
  Members sample;
  for (const Range block : sample_blocks(table.rows(), affordable_rows(columns, most_rows), affordable_blocks(table))) {
    const Numbers values = table.read_numbers(Region::of_rows(block, columns));
    const Numbers clusters = labels.read(block);
    for (Index i = 0; i < block.size(); ++i) {
      if (std::isnan(clusters[i]) || clusters[i] < 0) {
        ++sample.unlabelled;
        continue;
      }
      sample.rows.emplace_back(values.begin() + i * columns, values.begin() + (i + 1) * columns);
      sample.clusters.push_back(static_cast<Index>(clusters[i]));
      leave_out_columns(sample.rows.back(), centroid);
      if (is_cosine) to_unit_length(sample.rows.back());
      if (!are_finite(sample.rows.back())) throw bad_input("the input has changed since the run");
    }
  }
  return sample;
}

Members largest_centroids(const Array& centroids, const std::vector<Index>& by_size) {
  const Index count = std::min(centroids.rows(), affordable_rows(centroids.columns(), most_centroids));
  Members members{.clusters = {by_size.begin(), by_size.begin() + count}};
  std::ranges::sort(members.clusters);
  for (const Index cluster : members.clusters)
    members.rows.push_back(centroids.read(Region::of_rows({cluster, cluster + 1}, centroids.columns())));
  return members;
}

void standardize(const Result& result, std::vector<Numbers>& rows) {
  const Numbers offsets = result.open("offset").read_all();
  const Numbers factors = result.open("factor").read_all();
  for (Numbers& row : rows) {
    result.require(offsets.size() == row.size() && factors.size() == row.size(), "its scaling does not fit /centroids");
    for (std::size_t i = 0; i < row.size(); ++i) row[i] = (row[i] - offsets[i]) * factors[i];
  }
}

// One column has no second component, so each cluster gets a line of its own.
Plot draw(const Members& sample, const Members& centroids, Index k) {
  const Components components(sample.rows.empty() ? centroids.rows : sample.rows);
  const bool is_one_column = centroids.rows.front().size() == 1;
  Extent x;
  Extent y;
  const auto place = [&](const Members& members) {
    std::vector<Point> points;
    for (std::size_t i = 0; i < members.rows.size(); ++i) {
      const Numbers& row = members.rows[i];
      points.push_back(is_one_column ? Point{row[0], static_cast<Number>(members.clusters[i])}
                                     : components.project(row));
      x.include(points.back().x);
      y.include(points.back().y);
    }
    return points;
  };
  const std::vector<Point> dots = place(sample);
  const std::vector<Point> centres = place(centroids);
  const auto title = [&](std::size_t i) {
    return fmt::format("component {} ({:.1f}% of the variance)", i + 1, 100 * components.share(i));
  };
  // A flat second component must not set the scale.
  if (!is_one_column && y.span() == 0) y = {y.low - x.span() / 100, y.high + x.span() / 100};
  Plot plot(Axis::around(is_one_column ? "value" : title(0), x),
            Axis::around(is_one_column ? "cluster" : title(1), y, is_one_column), height);
  if (!is_one_column) plot.equalize_units();

  const bool is_numbered = k <= most_numbered_centroids;
  for (std::size_t i = 0; i < dots.size(); ++i) plot.dot(dots[i], "row " + colour_class(sample.clusters[i]), 2.2);
  for (std::size_t i = 0; i < centres.size(); ++i) {
    plot.dot(centres[i], "centroid " + colour_class(centroids.clusters[i]), is_numbered ? 9 : 3);
    if (is_numbered) plot.label(centres[i], fmt::to_string(centroids.clusters[i]));
  }
  return plot;
}

std::string describe(const Members& sample, Index rows, const Members& centroids, Index k) {
  const Index read = std::ssize(sample.rows) + sample.unlabelled;
  std::string text = read == 0      ? "The centroids alone."
                     : read == rows ? fmt::format("From all {}.", counted(rows, "row"))
                                    : fmt::format("From a sample: {} of {} rows.", grouped(read), grouped(rows));
  if (sample.unlabelled > 0) text += fmt::format(" Left out for missing values: {}.", grouped(sample.unlabelled));
  text += std::ssize(centroids.rows) == k ? " Rings mark the centroids."
                                          : fmt::format(" Rings mark the centroids of the {} largest clusters.",
                                                        grouped(std::ssize(centroids.rows)));
  return k > colour_count ? text + " Colours repeat." : text;
}

}  // namespace

std::string cluster_map(const Result& result, const Array& labels, const Array& all_centroids,
                        const std::vector<Index>& by_size, Cells& warnings) {
  const Index k = all_centroids.rows();
  Members centroids = largest_centroids(all_centroids, by_size);
  const Numbers as_stored = centroids.rows.front();
  for (Numbers& row : centroids.rows) leave_out_columns(row, as_stored);
  result.require(std::ranges::all_of(centroids.rows, are_finite), "a centroid is not finite");
  Members sample;
  try {
    sample = sample_rows(result, labels, as_stored);
  } catch (const Error& error) {
    warnings.push_back(fmt::format("the centroids are plotted alone, because {}", error.what()));
  }
  const bool is_standardized = result.has("factor");
  if (is_standardized) {
    standardize(result, sample.rows);
    standardize(result, centroids.rows);
  }
  return figure_html(
      "clusters", all_centroids.columns() == 1 ? "Clusters" : "Clusters in two principal components",
      draw(sample, centroids, k).svg(),
      describe(sample, labels.size(), centroids, k) + (is_standardized ? " In standardised units." : ""));
}

}  // namespace shardrun::report
