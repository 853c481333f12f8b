#include "kernels/cpu/kmeans/distances.hpp"

#include "kernels/cpu/kmeans/vectors.hpp"

namespace shardrun::cpu {
namespace {

// Terms are computed along the rows, then turned so that each lane adds its own from left to right.
template <int Lanes, class T, class Place>
void distances_by_lane(const T* rows, const double* centroids, Index columns, Place place,
                       std::span<const Pairing> pairs, double* out) {
  const Index count = std::ssize(pairs);
  const Index ahead = Lanes * ceil_div(64, columns);
  for (Index first = 0; first < count; first += Lanes) {
    const T* row[Lanes];
    const T* later[Lanes];
    const double* centroid[Lanes];
    unrolled<Lanes>([&](auto lane) {
      const Pairing pair = pairs[std::min(first + lane, count - 1)];
      row[lane] = rows + pair.row * columns;
      centroid[lane] = centroids + pair.label * columns;
      later[lane] = rows + pairs[std::min(first + ahead + lane, count - 1)].row * columns;
    });
    Vector<double, Lanes> sums{};
    for_each_piece<Lanes>(columns, [&]<int Width>(Constant<Width>, Index column) {
      const auto piece = [&](const auto* values) { return load<Width>(values + column); };
      transpose<double, Lanes, Width>(
          [&](int lane) {
            if (Width == Lanes || Width == 1) __builtin_prefetch(later[lane] + column);
            const auto difference = place(converted<double>(piece(row[lane])), piece) - piece(centroid[lane]);
            return difference * difference;
          },
          [&](int, auto terms) { sums += terms; });
    });
    if (first + Lanes <= count) {
      store(out + first, sums);
    } else {
      for (Index lane = 0; first + lane < count; ++lane) out[first + lane] = sums[lane];
    }
  }
}

}  // namespace

void exact_distances(const View& rows, const Model& model, std::span<const Pairing> pairs, double* out) {
  with_float_type(rows.type, [&]<class T>(T) {
    with_placement(model.space.metric, [&](auto place) {
      with_simd([&](auto bytes) {
        distances_by_lane<bytes / 8>(rows.as<T>(), model.placed, rows.columns, place, pairs, out);
      });
    });
  });
}

}  // namespace shardrun::cpu
