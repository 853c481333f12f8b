// Explicit vectors, for loops that put one row in each lane. Use them inside with_simd().
#pragma once

#include <array>
#include <utility>

#include "kernels/cpu/simd.hpp"
#include "kernels/kmeans/model.hpp"

namespace shardrun::cpu {

template <class T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};

template <class T, int Lanes>
using Vector = VectorOf<T, Lanes>::Type;

template <int Value>
using Constant = std::integral_constant<int, Value>;

// Calls body(Constant<i>{}) for each i below Count, so that arrays indexed by it can live in registers.
template <int Count, class Body>
void unrolled(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (body(Constant<I>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

template <int Lanes, class T>
Vector<T, Lanes> load(const T* from) {
  Vector<T, Lanes> values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

template <class V>
void store(void* to, V values) {
  std::memcpy(to, &values, sizeof values);
}

// Through an array, since GCC 12 would otherwise insert each lane in turn.
template <int Lanes, class T>
Vector<T, Lanes> broadcast(T value) {
  T values[Lanes];
  for (T& lane : values) lane = value;
  return load<Lanes>(values);
}

// Lane by lane, since GCC 12 widens a whole vector in halves.
template <class To, class V>
auto converted(V values) {
  constexpr int lanes = sizeof values / sizeof values[0];
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Vector<To, lanes>{static_cast<To>(values[I])...};
  }(std::make_integer_sequence<int, lanes>{});
}

template <class V>
V lesser(V a, V b) {
  return a < b ? a : b;
}

template <class V>
V greater(V a, V b) {
  return a > b ? a : b;
}

// Covers the columns from left to right with visit(Constant<width>{}, first), in widths that are powers of two.
template <int Widest, class Visit>
void for_each_piece(Index columns, Visit visit, Index first = 0) {
  for (; first + Widest <= columns; first += Widest) visit(Constant<Widest>{}, first);
  if constexpr (Widest > 1) for_each_piece<Widest / 2>(columns, visit, first);
}

// The even or the odd lanes of a followed by b.
template <int Parity, class V, int... I>
V alternate_lanes(V a, V b, std::integer_sequence<int, I...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (2 * I + Parity)...);
}

// Count pieces end to end.
template <int Count, class PieceOf>
auto joined(PieceOf piece_of, int first) {
  if constexpr (Count == 1) {
    return piece_of(first);
  } else {
    const auto low = joined<Count / 2>(piece_of, first);
    const auto high = joined<Count / 2>(piece_of, first + Count / 2);
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return __builtin_shufflevector(low, high, I...);
    }(std::make_integer_sequence<int, 2 * sizeof low / sizeof low[0]>{});
  }
}

// piece_of(lane) gives a vector of Width values of that lane's row. Calls visit(i, values) for each of those columns.
template <class T, int Lanes, int Width, class PieceOf, class Visit>
void transpose(PieceOf piece_of, Visit visit) {
  Vector<T, Lanes> block[Width];
  unrolled<Width>([&](auto i) { block[i] = joined<Lanes / Width>(piece_of, i * (Lanes / Width)); });
  unrolled<std::countr_zero(unsigned{Width})>([&](auto) {
    constexpr std::make_integer_sequence<int, Lanes> lanes;
    Vector<T, Lanes> next[Width];
    unrolled<Width / 2>([&](auto i) {
      next[i] = alternate_lanes<0>(block[2 * i], block[2 * i + 1], lanes);
      next[Width / 2 + i] = alternate_lanes<1>(block[2 * i], block[2 * i + 1], lanes);
    });
    unrolled<Width>([&](auto i) { block[i] = next[i]; });
  });
  unrolled<Width>([&](auto i) { visit(i, block[i]); });
}

// Calls body(place), where place(values, constants) is Metric::place() on a vector, and constants(array) loads what
// belongs to its lanes from an array by column.
template <class Body>
void with_placement(const Metric metric, Body body) {
  if (metric.is_identity()) return body([](auto values, auto) { return values; });
  body([metric](auto values, auto constants) {
    return metric.offsets == nullptr ? values * broadcast<sizeof values / 8>(metric.scale)
                                     : (values - constants(metric.offsets)) * constants(metric.factors);
  });
}

}  // namespace shardrun::cpu
