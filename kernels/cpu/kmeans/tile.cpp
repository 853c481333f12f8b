#include "kernels/cpu/kmeans/tile.hpp"

#include "kernels/cpu/kmeans/vectors.hpp"

namespace shardrun::cpu {
namespace {

// Turns Lanes rows, wherever they lie, and calls put(column, values) for each column.
template <int Lanes, class T, class Put>
void turn_any(const T* rows, Index columns, std::span<const Row> chosen, Index first, Index ahead, Put put) {
  const T* row[Lanes];
  unrolled<Lanes>(
      [&](auto lane) { row[lane] = rows + chosen[std::min(first + lane, std::ssize(chosen) - 1)] * columns; });
  for_each_piece<Lanes>(columns, [&]<int Width>(Constant<Width>, Index column) {
    const auto piece_of = [&](int lane) {
      if (Width == Lanes) __builtin_prefetch(row[lane] + column + ahead);
      return load<Width>(row[lane] + column);
    };
    transpose<T, Lanes, Width>(piece_of, [&](int i, auto values) { put(column + i, values); });
  });
}

// The same for narrow rows that follow each other, which whole vectors can load.
template <int Lanes, int Columns, class T, class Put>
void turn_adjacent(const T* rows, Put put) {
  T turned[Columns][Lanes];
#pragma GCC unroll 1  // or the loop is gone before it can be vectorised
  for (int lane = 0; lane < Lanes; ++lane) {
    for (int column = 0; column < Columns; ++column) turned[column][lane] = rows[lane * Columns + column];
  }
  unrolled<Columns>([&](auto column) {
    __builtin_prefetch(rows + (8 * Columns + column) * Lanes);
    put(column, load<Lanes>(turned[column]));
  });
}

template <int Lanes, class T, class ToFrame>
void fill(const Tile& tile, const T* rows, std::span<const Row> chosen, ToFrame to_frame) {
  const Index columns = tile.columns();
  Row strays = 0;
  for (Row i = 0; i < tile.rows(); ++i) strays |= chosen[i] - chosen[0] - i;
  const bool adjacent = strays == 0;
  for (Index first = 0; first < round_up(tile.rows(), Tile::panel_rows); first += Lanes) {
    const auto put = [&, to = tile.start_of(first)](Index column, Vector<T, Lanes> values) {
      store(to + column * Tile::panel_rows, to_frame(column, values));
    };
    if (constexpr int most_narrow = 4; adjacent && columns <= most_narrow && first + Lanes <= tile.rows()) {
      unrolled<most_narrow>([&](auto i) {
        if (columns == i + 1) turn_adjacent<Lanes, i + 1>(rows + chosen[first] * columns, put);
      });
    } else {
      turn_any<Lanes>(rows, columns, chosen, first, adjacent ? Lanes * columns : 0, put);
    }
  }
}

}  // namespace

void Tile::prepare(const View& rows, const Space& space) {
  source_ = rows;
  space_ = space;
  if (const Index bytes = 4 * capacity(columns()) * columns(); bytes > values_.bytes()) values_ = Buffer::host(bytes);
  float_center_.clear();
  const Frame& frame = space.frame;
  if (capacity(columns()) > 0 && rows.type == Type::f32 && space.metric.is_identity() &&
      std::abs(std::ilogb(frame.scale)) <= 100 &&
      std::all_of(frame.center, frame.center + columns(), [](double at) { return at == static_cast<float>(at); }))
    float_center_.assign(frame.center, frame.center + columns());
}

void Tile::load(std::span<const Row> chosen) {
  rows_ = std::ssize(chosen);
  const Frame frame = space_.frame;
  if (!float_center_.empty()) {
    return with_simd([&, center = float_center_.data()](auto bytes) {
      constexpr int lanes = bytes / 4;
      const auto scale = broadcast<lanes>(static_cast<float>(frame.scale));
      fill<lanes>(*this, source_.as<float>(), chosen,
                  [=](Index column, auto values) { return (values - broadcast<lanes>(center[column])) * scale; });
    });
  }
  with_float_type(source_.type, [&]<class T>(T) {
    with_placement(space_.metric, [&](auto place) {
      with_simd([&](auto bytes) {
        constexpr int lanes = bytes / sizeof(T);
        fill<lanes>(*this, source_.as<T>(), chosen, [=](Index column, auto values) {
          const auto constant = [&](const double* array) { return array[column]; };
          const auto placed = place(__builtin_convertvector(values, Vector<double, lanes>), constant);
          return __builtin_convertvector((placed - frame.center[column]) * frame.scale, Vector<float, lanes>);
        });
      });
    });
  });
}

}  // namespace shardrun::cpu
