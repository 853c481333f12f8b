// This file is built with contraction into FMA, so nothing in it may compute a value of the float64 definition.
#include "kernels/cpu/kmeans/scores.hpp"

#include "kernels/cpu/kmeans/vectors.hpp"

namespace shardrun::cpu {
namespace {

// `Vectors` vectors of a tile's rows, which meet `Group` centroids at a time in registers. A wide one has more than
// summed_columns.
template <int Lanes, int Vectors, int Group, bool Wide>
class Strip {
 public:
  using Floats = Vector<float, Lanes>;

  Strip(Tile& tile, Index first_row, const Filter& filter, const ErrorBound& bound)
      : tile_(tile), columns_(tile.columns()), factors_(filter.factors), biases_(filter.biases) {
    unrolled<Vectors>([&](auto v) { starts_[v] = tile.start_of(first_row + v * Lanes); });
    Floats sums[1][Vectors]{};
    add_products(sums, [](int, Index, Floats values) { return values; });
    unrolled<Vectors>([&](auto v) {
      norms[v] = sums[0][v] <= broadcast<Lanes>(bound.far_row) ? sums[0][v] : broadcast<Lanes>(float{not_a_number});
      offsets[v] = norms[v] * broadcast<Lanes>(1 - bound.relative) - broadcast<Lanes>(bound.absolute);
    });
  }

  // Calls visit(label, v, scores) for label_at(0) to label_at(count - 1), and some more times with infinite scores.
  template <class LabelAt, class Visit>
  void score(int count, LabelAt label_at, Visit visit) const {
    for (int first = 0; first < count; first += Group) {
      Label labels[Group];
      const float* factors[Group];
      Floats sums[Group][Vectors];
      unrolled<Group>([&](auto g) {
        labels[g] = label_at(std::min(first + g, count - 1));
        factors[g] = factors_ + labels[g] * columns_;
        const float bias = first + g < count ? biases_[labels[g]] : unbounded;
        unrolled<Vectors>([&](auto v) { sums[g][v] = broadcast<Lanes>(bias); });
      });
      add_products(sums, [&](int g, Index column, Floats) { return broadcast<Lanes>(factors[g][column]); });
      unrolled<Group>([&](auto g) { unrolled<Vectors>([&](auto v) { visit(labels[g], v, sums[g][v]); }); });
    }
  }

  Floats norms[Vectors];
  Floats offsets[Vectors];  // a score plus this is a lower bound

 private:
  template <int Count, class Factor>
  void add_products(Floats (&sums)[Count][Vectors], Factor factor) const {
    const std::byte* expected = tile_.take_expected();
    const auto add_run = [&](Floats(&to)[Count][Vectors], Index column) {
      const Index end = std::min(column + summed_columns, columns_);
      do {
        __builtin_prefetch(expected + 64 * column, 0, 2);
        Floats values[Vectors];
        unrolled<Vectors>([&](auto v) { values[v] = load<Lanes>(starts_[v] + column * Tile::panel_rows); });
        unrolled<Count>(
            [&](auto g) { unrolled<Vectors>([&](auto v) { to[g][v] += values[v] * factor(g, column, values[v]); }); });
      } while (++column < end);
    };
    if constexpr (!Wide) return add_run(sums, 0);
    for (Index column = 0; column < columns_; column += summed_columns) {
      Floats run[Count][Vectors]{};
      add_run(run, column);
      unrolled<Count>([&](auto g) { unrolled<Vectors>([&](auto v) { sums[g][v] += run[g][v]; }); });
    }
  }

  Tile& tile_;
  const float* starts_[Vectors];
  Index columns_;
  const float* factors_;
  const float* biases_;
};

template <int Lanes, int Vectors, int Group, bool Wide>
void rank_strips(Tile& tile, const Filter& filter, const ErrorBound& bound, const Label* list, int count,
                 Ranking& out) {
  using Floats = Vector<float, Lanes>;
  using LabelVector = Vector<Label, Lanes>;
  for (Index first = 0; first < tile.rows(); first += Lanes * Vectors) {
    const Strip<Lanes, Vectors, Group, Wide> strip(tile, first, filter, bound);
    LabelVector labels[Vectors]{};
    Floats least[Vectors];
    Floats second[Vectors];
    unrolled<Vectors>([&](auto v) { least[v] = second[v] = broadcast<Lanes>(unbounded); });
    strip.score(
        count, [&](int i) { return list == nullptr ? i : list[i]; },
        [&](Label label, auto v, Floats scores) {
          labels[v] = scores < least[v] ? broadcast<Lanes>(label) : labels[v];
          second[v] = lesser(second[v], greater(scores, least[v]));
          least[v] = lesser(least[v], scores);
        });
    unrolled<Vectors>([&](auto v) {
      const Index row = first + v * Lanes;
      const Floats lower = least[v] + strip.offsets[v];
      store(out.labels + row, labels[v]);
      float norms[Lanes];
      for (int lane = 0; lane < Lanes; ++lane) norms[lane] = filter.norms[out.labels[row + lane]];
      const Floats error =
          broadcast<Lanes>(bound.relative) * (strip.norms[v] + load<Lanes>(norms)) + broadcast<Lanes>(bound.absolute);
      store(out.least + row, lower);
      store(out.second + row, second[v] + strip.offsets[v]);
      store(out.ceiling + row, lower + (error + error));
    });
  }
}

// The shape of a strip that is one panel.
template <int Lanes>
constexpr int panel_vectors = Tile::panel_rows / Lanes;
template <int Lanes>
constexpr int panel_group = Lanes == 16 ? 6 : 12 / panel_vectors<Lanes>;

template <int Lanes, bool Wide>
void find_in_panel(Tile& tile, const Filter& filter, const ErrorBound& bound, Labels labels, const float* ceilings,
                   std::vector<Pairing>& out) {
  const Strip<Lanes, panel_vectors<Lanes>, panel_group<Lanes>, Wide> strip(tile, 0, filter, bound);
  constexpr int chunk = 24;
  float lowers[chunk][Tile::panel_rows];
  for (Label first = labels.first; first < labels.first + labels.count; first += chunk) {
    const int count = std::min(chunk, labels.first + labels.count - first);
    Vector<float, Lanes> least[panel_vectors<Lanes>];
    for (auto& vector : least) vector = broadcast<Lanes>(unbounded);
    int slot = 0;
    strip.score(
        count, [&](int i) { return first + i; },
        [&](Label, auto v, auto scores) {
          const auto lower = scores + strip.offsets[v];
          store(lowers[slot] + v * Lanes, lower);
          least[v] = lesser(least[v], lower);
          slot += v + 1 == panel_vectors<Lanes> ? 1 : 0;
        });
    for (Row row = 0; row < tile.rows(); ++row) {
      if (least[row / Lanes][row % Lanes] > ceilings[row]) continue;
      for (int i = 0; i < count; ++i) {
        if (!(lowers[i][row] > ceilings[row])) out.push_back({row, first + i});
      }
    }
  }
}

// Calls body(Constant<lanes>{}, wide). Each case is a function of its own, which the register allocator needs.
template <class Body>
void with_shape(const Tile& tile, Body body) {
  const auto run = [&](auto wide) { with_simd([&](auto bytes) { body(Constant<bytes / 4>{}, wide); }); };
  tile.columns() > summed_columns ? run(std::true_type{}) : run(std::false_type{});
}

}  // namespace

void rank(Tile& tile, const Filter& filter, const ErrorBound& bound, const Label* list, int count, Ranking& out) {
  with_shape(tile, [&](auto lanes, auto wide) {
    if constexpr (lanes == Tile::panel_rows) {
      // A wide tile comes from the second-level cache, so each load must serve more centroids.
      if (tile.rows() > Tile::most_rows - Tile::panel_rows)
        return rank_strips<lanes, 4, wide ? 6 : 4, wide>(tile, filter, bound, list, count, out);
    }
    rank_strips<lanes, panel_vectors<lanes>, panel_group<lanes>, wide>(tile, filter, bound, list, count, out);
  });
}

void find_candidates(Tile& tile, const Filter& filter, const ErrorBound& bound, Labels labels, const float* ceilings,
                     std::vector<Pairing>& out) {
  with_shape(tile,
             [&](auto lanes, auto wide) { find_in_panel<lanes, wide>(tile, filter, bound, labels, ceilings, out); });
}

}  // namespace shardrun::cpu
