#include <numeric>

#include "kernels/cpu/kmeans/coded.hpp"
#include "kernels/cpu/kmeans/products.hpp"
#include "kernels/cpu/kmeans/row_loops.hpp"
#include "kernels/kmeans/search_steps.hpp"

namespace shardrun::cpu {
namespace {

constexpr int most_rows = CodeTile::most_rows;

class Search final : public kmeans::SearchOn<RowLoops> {
 public:
  Search() : SearchOn({}) {}

  bool has_fast_products() const override { return has_vnni(); }

  void find_nearest_places(const Codes& rows, const Codes& centroids, int count, int wanted, ShortRank* ranks,
                           int* places) override {
    for_each_tile(rows, centroids, [&](Index first_row, int tile_rows) {
      for (Index cell = 0; cell < centroids.count / cell_places; ++cell) {
        measure_cell(centroids, cell, [&](int first, int size) {
          for (int row = 0; row < tile_rows; ++row) {
            ShortRank* to = ranks + Index{row} * count + cell * cell_places + first;
            for (int i = 0; i < size; ++i)
              to[i] = static_cast<ShortRank>(bits_of(distances_[i][row]) >> short_rank_shift);
          }
        });
      }
      select(tile_rows, count, wanted, places + first_row * wanted,
             [=](Index at) { return unsigned{ranks[at]} << short_rank_shift; });
    });
  }

  void rank_cells(const Codes& rows, const Codes& centroids, Probes probes, BestTwo* found) override {
    if (probes.cells != nullptr) return rank_listed_cells(rows, centroids, probes, found);
    for_each_tile(rows, centroids, [&](Index first_row, int count) {
      for (int cell = 0; cell < probes.count; ++cell)
        rank_cell(centroids, cell, count, probes.rank_by_class() && !rows.coding.is_precise,
                  [&](int row) { return found + (first_row + row) * probes.count + cell; });
    });
  }

  void select_least(const BestTwo* found, Index rows, int cells, int wanted, int* positions) override {
    select(rows, 2 * cells, wanted, positions,
           [ranks = reinterpret_cast<const unsigned*>(found)](Index at) { return ranks[at]; });
  }

  void find_rivals(const Codes& rows, const ProofCodes& proof, const float* reach, Rivals rivals) override {
    const Codes& centroids = proof.codes;
    std::fill_n(rivals.counts, rows.count, 0);
    for_each_tile(rows, centroids, [&](Index first_row, int count) {
      for (Index cell = 0; cell < centroids.count / cell_places; ++cell) {
        measure_cell(centroids, cell, [&](int first, int places) {
          const float error = proof.halves[2 * cell + first / half_cell].largest_error;
          float thresholds[most_rows];
          float least[most_rows];
          with_simd([&](auto) {
            for (int i = 0; i < count; ++i)
              thresholds[i] = rival_threshold(reach[first_row + i], error, rows.scales[first_row + i].norm);
            std::copy_n(distances_[0], most_rows, least);
            for (int i = 1; i < places; ++i) {
              for (int row = 0; row < most_rows; ++row) least[row] = std::min(least[row], distances_[i][row]);
            }
          });
          for (int row = 0; row < count; ++row) {
            for (int i = 0; least[row] <= thresholds[row] && i < places; ++i) {
              if (distances_[i][row] > thresholds[row]) continue;
              if (const int at = rivals.counts[first_row + row]++; at < rivals.capacity)
                rivals.places[(first_row + row) * rivals.capacity + at] =
                    static_cast<int>(cell * cell_places + first + i);
            }
          }
        });
      }
    });
  }

 private:
  template <class RankAt>
  void select(Index rows, int count, int wanted, int* positions, RankAt rank_at) {
    const unsigned position_mask = position_mask_for(count);
    // Padding with the largest key leaves the loops no remainder.
    keys_.assign(round_up(count, 16), rank_bits);
    RowLoops{}.for_each_row(rows, [=, keys = keys_.data(), padded = static_cast<int>(keys_.size())](Index row, Lanes) {
      Lanes::each(count, [=](int i) { keys[i] = (rank_at(row * count + i) & ~position_mask) | i; });
      unsigned from = 0;
      for (int found = 0; found < wanted; ++found) {
        // Those that are taken wrap round to the largest numbers.
        unsigned excess = ~0U;
        for (int i = 0; i < padded; ++i) excess = std::min(excess, keys[i] - from);
        from += excess;
        positions[row * wanted + found] = static_cast<int>(from++ & position_mask);
      }
    });
  }

  template <class Visit>
  void for_each_tile(const Codes& rows, const Codes& centroids, Visit visit) {
    tile_.prepare(rows, centroids);
    for (Index first = 0; first < rows.count; first += most_rows) {
      std::array<int, most_rows> chosen{};
      std::iota(chosen.begin(), chosen.end(), static_cast<int>(first));
      const auto count = static_cast<int>(std::min<Index>(most_rows, rows.count - first));
      tile_.load(std::span(chosen).first(count));
      visit(first, count);
    }
  }

  // Calls visit(first place, count) with distances_ filled, for the places that are not vacant.
  template <class Visit>
  void measure_cell(const Codes& centroids, Index cell, Visit visit) {
    const std::span scales(centroids.scales + cell * cell_places, cell_places);
    const auto size = static_cast<int>(
        std::ranges::partition_point(scales, [](CodeScale scale) { return scale.norm < vacant_norm; }) -
        scales.begin());
    for (int first = 0; first < size; first += CodeTile::most_centroids) {
      const int count = std::min(size - first, CodeTile::most_centroids);
      tile_.measure(cell * cell_places + first, count, distances_);
      visit(first, count);
    }
  }

  template <class PlaceOf>
  void rank_cell(const Codes& centroids, Index cell, int rows, bool by_class, PlaceOf place_of) {
    int best[most_rows];
    int second[most_rows];
    std::ranges::fill(best, rank_bits);
    std::ranges::fill(second, rank_bits);
    static_assert(CodeTile::most_centroids == class_run);
    measure_cell(centroids, cell, [&](int first, int places) {
      with_simd([&](auto) {
        const int classes = by_class ? std::min(classes_a_run, places) : places;
        for (int i = 0; i < classes; ++i) {
          int least[most_rows];
          std::ranges::fill(least, rank_bits);
          for (int place = i; place < places; place += classes) {
            for (int row = 0; row < most_rows; ++row)
              least[row] = std::min(least[row],
                                    (same_bits<int>(distances_[place][row]) & rank_bits_above_place) | (first + place));
          }
          for (int row = 0; row < most_rows; ++row) {
            second[row] = std::min(second[row], std::max(best[row], least[row]));
            best[row] = std::min(best[row], least[row]);
          }
        }
      });
    });
    for (int row = 0; row < rows; ++row) *place_of(row) = {best[row], second[row]};
  }

  // Sorts the probes by cell, so that each cell meets whole tiles of rows.
  void rank_listed_cells(const Codes& rows, const Codes& centroids, Probes probes, BestTwo* found) {
    const Index cells = centroids.count / cell_places;
    const auto count = static_cast<int>(rows.count * probes.count);
    starts_.assign(cells + 1, 0);
    by_cell_.resize(count);
    for (int probe = 0; probe < count; ++probe) ++starts_[probes.cells[probe]];
    std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
    for (int probe = count - 1; probe >= 0; --probe) by_cell_[--starts_[probes.cells[probe]]] = probe;

    tile_.prepare(rows, centroids);
    for (Index cell = 0; cell < cells; ++cell) {
      for (int first = starts_[cell]; first < starts_[cell + 1]; first += most_rows) {
        const int size = std::min(most_rows, starts_[cell + 1] - first);
        std::array<int, most_rows> chosen{};
        for (int i = 0; i < size; ++i) chosen[i] = by_cell_[first + i] / probes.count;
        tile_.load(std::span(chosen).first(size));
        rank_cell(centroids, cell, size, !rows.coding.is_precise,
                  [&](int row) { return found + by_cell_[first + row]; });
      }
    }
  }

  CodeTile tile_;
  alignas(64) CodeTile::Distances distances_{};
  std::vector<unsigned> keys_;
  std::vector<int> starts_;
  std::vector<int> by_cell_;
};

}  // namespace

std::unique_ptr<SearchKernels> make_search_kernels() { return std::make_unique<Search>(); }

}  // namespace shardrun::cpu
