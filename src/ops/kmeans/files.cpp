#include "ops/kmeans/files.hpp"

namespace shardrun::kmeans {
namespace {

Error not_finite(const Input& input, Index element) {
  return bad_input("{} is not a finite float64 value", input.describe(element));
}

// NaN stands for a missing value.
std::vector<double> read_numbers(const Input& input) {
  std::vector<double> values(count_of(input.shape()));
  const Buffer stored = Buffer::host(input.type() == Type::f64 ? 0 : 8 * std::ssize(values));
  const View view = input.read(Region::flat({0, std::ssize(values)}),
                               input.type() == Type::f64 ? values.data() : stored.data<void>());
  with_type(view.type, [&]<class T>(T) {
    for (Index i = 0; i < view.size(); ++i) {
      const T value = view.as<T>()[i];
      const auto number = static_cast<double>(value);
      const bool is_exact = is_float_v<T> || static_cast<long double>(value) == number;
      if (!view.missing.is(value) && !(is_finite(number) && is_exact)) throw not_finite(input, i);
      values[i] = view.missing.is(value) ? not_a_number : number;
    }
  });
  return values;
}

}  // namespace

std::vector<double> read_finite(const Input& input) {
  auto values = read_numbers(input);
  const auto gap = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
  if (gap != values.end()) throw not_finite(input, gap - values.begin());
  return values;
}

StoredCentroids read_centroids(const Input& input) {
  StoredCentroids centroids{read_numbers(input)};
  auto& [values, sizes, is_left_out] = centroids;
  for (const double value : values) {
    if (std::abs(value) > 0)
      sizes = {std::min(sizes.smallest, std::abs(value)), std::max(sizes.largest, std::abs(value))};
  }
  if (!input.missing().declared) return centroids;
  const Index columns = input.columns();
  for (Index column = 0; column < columns; ++column) is_left_out.push_back(std::isnan(values[column]) ? 1 : 0);
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (std::isnan(values[i]) != (is_left_out[i % columns] != 0))
      throw not_finite(input, std::isnan(values[i]) ? i : i % columns);
    if (std::isnan(values[i])) values[i] = 0;
  }
  const auto left_out = std::ranges::count(is_left_out, 1);
  if (left_out == columns) throw not_finite(input, 0);
  if (left_out == 0) is_left_out.clear();
  return centroids;
}

Target labels_target(const Features& features, bool may_be_missing) {
  Target labels = features.by_row(Target::of("labels", Type::i32, {}));
  if (may_be_missing) labels.spec.fill_bits = bits_of(no_label);
  return labels;
}

Target distances_target(const Features& features, bool may_be_missing, bool keeps_units) {
  Target distances = features.by_row(Target::of("distances", Type::f64, {}, may_be_missing));
  if (keeps_units) distances.spec.units = units_of(features.table());
  return distances;
}

void store_labels(Worker& worker, const Batch& batch, const Region& region, const Space& space, const Target& labels,
                  const Target* distances) {
  if (distances != nullptr) {
    worker.backend().kmeans().put_roots(batch, space.metric.scale, worker.output(*distances, region));
    worker.store({distances, 1}, region);
  }
  worker.store(labels, region, batch.labels);
}

Workload workload_of(const Input& input, Index k, double meetings, Index more_bytes) {
  constexpr double terms_a_second = 3e10;
  constexpr Index bytes_a_coordinate = 36;  // in all the forms that labelling takes
  return {.core_seconds =
              meetings * static_cast<double>(input.rows()) * static_cast<double>(input.columns() + 4) / terms_a_second,
          .model_bytes =
              std::min(k * (input.columns() + 2), max_elements / bytes_a_coordinate) * bytes_a_coordinate + more_bytes,
          .keeps_rows = true};
}

}  // namespace shardrun::kmeans
