#include "kernels/cpu/kmeans/tile.hpp"

#include "kernels/cpu/kmeans/vectors.hpp"

namespace shardrun::cpu {
namespace {

template <int Lanes, class T, class Place>
void fill(const Tile& tile, const T* rows, const Frame frame, Place place, std::span<const Row> chosen) {
  const Index columns = tile.columns();
  const Index count = tile.rows();
  for (Index first = 0; first < round_up(count, Tile::panel_rows); first += Lanes) {
    const T* row[Lanes];
    unrolled<Lanes>([&](auto lane) { row[lane] = rows + chosen[std::min(first + lane, count - 1)] * columns; });
    float* to = tile.start_of(first);
    for_each_piece<Lanes>(columns, [&]<int Width>(Constant<Width>, Index column) {
      transpose<T, Lanes, Width>([&](int lane) { return load<Width>(row[lane] + column); },
                                 [&](int i, auto values) {
                                   const auto constant = [&](const double* array) { return array[column + i]; };
                                   const auto placed = place(converted<double>(values), constant);
                                   store(to + (column + i) * Tile::panel_rows,
                                         converted<float>((placed - constant(frame.center)) * frame.scale));
                                 });
    });
  }
}

}  // namespace

void Tile::load(const View& rows, const Space& space, std::span<const Row> chosen) {
  rows_ = std::ssize(chosen);
  columns_ = rows.columns;
  if (const Index bytes = 4 * round_up(rows_, panel_rows) * columns_; bytes > values_.bytes())
    values_ = Buffer::host(bytes);
  with_float_type(rows.type, [&]<class T>(T) {
    with_placement(space.metric, [&](auto place) {
      with_simd([&](auto bytes) { fill<bytes / sizeof(T)>(*this, rows.as<T>(), space.frame, place, chosen); });
    });
  });
}

}  // namespace shardrun::cpu
