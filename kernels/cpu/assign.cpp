#include "kernels/cpu/assign.hpp"

#include <atomic>
#include <utility>
#include <vector>

#include "kernels/cpu/simd.hpp"

namespace shardrun::cpu {
namespace {

// Rows that meet each centroid together, one a vector lane.
constexpr int panel_rows = 32;

// `panel` is columns by panel_rows.
void nearest_in_panel(const double* panel, const Model model, Label* labels) {
  double best[panel_rows];
  std::int64_t nearest[panel_rows];
  std::fill_n(best, panel_rows, infinity);
  std::fill_n(nearest, panel_rows, no_label);
  for (Label label = 0; label < model.k; ++label) {
    double sums[panel_rows]{};
    for (Index column = 0; column < model.columns; ++column) {
      const double coordinate = model.metric.place(model.centroids[label * model.columns + column]);
      for (int i = 0; i < panel_rows; ++i)
        sums[i] = add_squared_difference(sums[i], panel[column * panel_rows + i], coordinate);
    }
    for (int i = 0; i < panel_rows; ++i) {
      nearest[i] = sums[i] < best[i] ? label : nearest[i];
      best[i] = sums[i] < best[i] ? sums[i] : best[i];
    }
  }
  std::copy_n(nearest, panel_rows, labels);
}

template <class T>
std::vector<Move> relabel(const Batch& batch, const Model& model) {
  std::vector<Move> moves;
  std::vector<double> panel(model.columns * panel_rows);
  for (Index first = 0; first < batch.rows.rows; first += panel_rows) {
    const Index count = std::min<Index>(panel_rows, batch.rows.rows - first);
    const T* rows = batch.rows.as<T>() + first * model.columns;
    for (Index i = 0; i < count; ++i) {
      for (Index column = 0; column < model.columns; ++column) {
        panel[column * panel_rows + i] = model.metric.place(rows[i * model.columns + column]);
      }
    }
    Label nearest[panel_rows];
    with_simd([&](auto) { nearest_in_panel(panel.data(), model, nearest); });
    for (Index i = 0; i < count; ++i) {
      Label& label = batch.labels[first + i];
      if (label != nearest[i]) moves.push_back({static_cast<std::int32_t>(first + i), label});
      label = nearest[i];
    }
  }
  return moves;
}

void add_atomically(std::int64_t& word, std::int64_t value) {
  if (value != 0) std::atomic_ref(word).fetch_add(value, std::memory_order_relaxed);
}

// Sums the changes cluster by cluster, so that the words that threads share are touched once each.
template <class T>
void apply_moves(const Batch& batch, const std::vector<Move>& moves, const ClusterSums& sums) {
  struct Change {
    Label label;
    std::int32_t row;
    int sign;
  };
  std::vector<Change> changes;
  for (const Move& move : moves) {
    if (move.from != no_label) changes.push_back({move.from, move.row, -1});
    changes.push_back({batch.labels[move.row], move.row, 1});
  }
  std::ranges::sort(changes, {}, &Change::label);
  std::vector<std::int64_t> local(sums.words_per_cluster());
  for (auto change = changes.begin(); change != changes.end();) {
    const Label label = change->label;
    Index joined = 0;
    for (; change != changes.end() && change->label == label; ++change) {
      joined += change->sign;
      const T* row = batch.rows.as<T>() + change->row * sums.columns;
      for (Index column = 0; column < sums.columns; ++column) {
        sums.format.split(row[column], [&](int limb, std::int64_t digit) {
          local[limb * sums.columns + column] += change->sign * digit;
        });
      }
    }
    add_atomically(sums.sizes()[label], joined);
    for (std::size_t i = 0; i < local.size(); ++i) add_atomically(sums.sums_of(label)[i], std::exchange(local[i], 0));
  }
  add_atomically(*sums.moved(), std::ssize(moves));
}

}  // namespace

void assign(const Batch& batch, const Model& model, const ClusterSums& sums) {
  with_float_type(batch.rows.type, [&]<class T>(T) {
    const std::vector<Move> moves = relabel<T>(batch, model);
    if (sums.words != nullptr) apply_moves<T>(batch, moves, sums);
  });
}

}  // namespace shardrun::cpu
