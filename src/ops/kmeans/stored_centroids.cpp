#include "ops/kmeans/stored_centroids.hpp"

#include "kernels/find_nan.hpp"
#include "kernels/sos.hpp"

namespace shardrun::kmeans {
namespace {

Error not_finite(const Input& input, Index element) {
  return bad_input("{} is not a finite float64 value", input.describe(element));
}

Error first_not_finite(const Input& input, std::span<const double> values) {
  return not_finite(input, std::ranges::find_if_not(values, is_finite<double>) - values.begin());
}

// NaN stands for a missing value. Other values that are not finite may be left for the caller to refuse.
void read_numbers(const Input& input, std::span<double> values) {
  const Buffer stored = Buffer::host(input.type() == Type::f64 ? 0 : size_of(input.type()) * std::ssize(values));
  const View view = input.read(Region::flat({0, std::ssize(values)}),
                               input.type() == Type::f64 ? values.data() : stored.data<void>());
  if (view.type == Type::f64 && !view.missing.declared) return;
  with_type(view.type, [&]<class T>(T) {
    for (Index i = 0; i < view.size(); ++i) {
      const T value = view.as<T>()[i];
      const auto number = static_cast<double>(value);
      const bool is_exact = is_float_v<T> || static_cast<long double>(value) == number;
      if (!view.missing.is(value) && !(is_finite(number) && is_exact)) throw not_finite(input, i);
      values[i] = view.missing.is(value) ? not_a_number : number;
    }
  });
}

// Sets the missing values to zero, and returns which columns they fill.
std::vector<std::uint8_t> clear_left_out(const Input& input, std::span<double> values) {
  const Index columns = input.columns();
  std::vector<std::uint8_t> is_left_out(columns);
  for (Index column = 0; column < columns; ++column) is_left_out[column] = std::isnan(values[column]) ? 1 : 0;
  for (Index first = 0; first < std::ssize(values); first += columns) {
    for (Index column = 0; column < columns; ++column) {
      double& value = values[first + column];
      if (std::isnan(value) != (is_left_out[column] != 0))
        throw not_finite(input, std::isnan(value) ? first + column : column);
      if (std::isnan(value)) value = 0;
    }
  }
  const auto left_out = std::ranges::count(is_left_out, 1);
  if (left_out == columns) throw not_finite(input, 0);
  return left_out == 0 ? std::vector<std::uint8_t>{} : is_left_out;
}

std::optional<SizeRange> sizes_if_finite(Backend& backend, const View& values) {
  struct Findings {
    Magnitudes magnitudes;
    std::int64_t fault = no_index;
  };
  const Buffer on_device = copy_to_device(backend, std::vector<Findings>(1));
  auto* findings = on_device.data<Findings>();
  backend.kmeans().survey(values, &findings->magnitudes, &findings->fault);
  backend.run(FindNan{values, &findings->fault});
  const auto [magnitudes, fault] = copy_to_host(backend, findings, 1).front();
  if (fault != no_index) return {};
  return magnitudes.empty() ? SizeRange{} : SizeRange{magnitudes.smallest(), magnitudes.largest()};
}

}  // namespace

StoredCentroids read_centroids(const Input& input) {
  const Index count = count_of(input.shape());
  StoredCentroids centroids{Buffer::host(8 * count)};
  const std::span values(centroids.memory.data<double>(), count);
  centroids.values = {values.data(), Type::f64, input.rows(), input.columns()};
  read_numbers(input, values);
  if (input.missing().declared && count > 0) centroids.is_left_out = clear_left_out(input, values);
  const auto sizes = sizes_if_finite(*make_cpu_backend(), centroids.values);
  if (!sizes) throw first_not_finite(input, values);
  centroids.sizes = *sizes;
  return centroids;
}

std::optional<StoredCentroids> borrow_centroids(Backend& backend, const Input& input) {
  const InPlace found = input.in_place(Region::of_rows({0, input.rows()}, input.columns()));
  if (!backend.is_gpu() || !found.is_on_gpu || (input.type() != Type::f32 && input.type() != Type::f64) ||
      found.data_unless_nan == nullptr ||
      reinterpret_cast<std::uintptr_t>(found.data_unless_nan) % FindNan::alignment != 0)
    return {};
  const View values{found.data_unless_nan, input.type(), input.rows(), input.columns()};
  const auto sizes = sizes_if_finite(backend, values);
  if (!sizes) return {};
  return StoredCentroids{.values = values, .sizes = *sizes};
}

void require_unit_length(Backend& backend, const StoredCentroids& centroids, const std::string& name) {
  constexpr double tolerance = 0x1p-8;  // lets centroids pass that were rounded to a 16-bit type
  const Index k = centroids.values.rows;
  const Buffer squares = backend.allocate(8 * (k + 1));
  auto* fault = squares.data<std::int64_t>() + k;
  backend.fill(squares.data(), 0, squares.bytes());  // a square that overflows is not written
  backend.run(SumSquares{centroids.values, false, {squares.data(), fault, Type::f64}});
  const auto found = copy_to_host(backend, squares.data<double>(), k);
  const auto other =
      std::ranges::find_if(found, [](double square) { return std::abs(std::sqrt(square) - 1) > tolerance; });
  if (other == found.end()) return;
  throw bad_input("the metric is cosine, but row {} of {} is not of unit length; divide each centroid by its length",
                  other - found.begin(), name);
}

std::vector<double> read_finite(const Input& input) {
  std::vector<double> values(count_of(input.shape()));
  read_numbers(input, values);
  if (!std::ranges::all_of(values, is_finite<double>)) throw first_not_finite(input, values);
  return values;
}

}  // namespace shardrun::kmeans
