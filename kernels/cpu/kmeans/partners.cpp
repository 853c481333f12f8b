#include "kernels/cpu/kmeans/partners.hpp"

#include <numeric>
#include <span>
#include <vector>

#include "kernels/cpu/kmeans/vectors.hpp"

namespace shardrun::cpu {
namespace {

// A few centroids, one in each lane, which meet all the others.
template <int Lanes>
class Seekers {
 public:
  static constexpr int vectors = 2;
  static constexpr int size = vectors * Lanes;
  static constexpr int group = 4;  // others met at a time

  Seekers(const Model& model, const double* weights) : model_(model), weights_(weights) {}

  void seek(std::span<const Label> own, std::span<const Label> others, Partner* partners) {
    const Index columns = model_.space.columns;
    turned_.resize(size * columns);
    double half_weights[size];
    double costs[size];
    for (int lane = 0; lane < size; ++lane) {
      const Label label = own[std::min<Index>(lane, std::ssize(own) - 1)];
      for (Index i = 0; i < columns; ++i) turned_[i * size + lane] = model_.placed[label * columns + i];
      half_weights[lane] = weights_[label] / 2;
      costs[lane] = infinity;
      partners[label] = {};
    }
    for (Index first = 0; first < std::ssize(others); first += group) {
      const auto met = others.subspan(first, std::min<Index>(group, std::ssize(others) - first));
      double distances[group][size];
      measure(met, distances);
      // A partner is at least as heavy, so a merge costs at least the distance times half the own weight.
      const auto may_win = [&](Index g, int lane) { return !(distances[g][lane] * half_weights[lane] > costs[lane]); };
      std::int64_t hopes = 0;
      for (int g = 0; g < group; ++g) {
#pragma GCC unroll 1  // or the loop is gone before it can be vectorised
        for (int lane = 0; lane < size; ++lane) hopes += may_win(g, lane) ? 1 : 0;
      }
      for (Index g = 0; hopes > 0 && g < std::ssize(met); ++g) {
        for (int lane = 0; lane < std::ssize(own); ++lane) {
          if (!may_win(g, lane)) continue;
          Partner& best = partners[own[lane]];
          offer_partner(best, as_partner(own[lane], weights_[own[lane]], met[g], weights_[met[g]], distances[g][lane]));
          costs[lane] = best.cost;
        }
      }
    }
  }

 private:
  void measure(std::span<const Label> met, double (&distances)[group][size]) const {
    const Index columns = model_.space.columns;
    const double* centroids[group];
    unrolled<group>(
        [&](auto g) { centroids[g] = model_.placed + met[std::min<Index>(g, std::ssize(met) - 1)] * columns; });
    Vector<double, Lanes> sums[group][vectors]{};
    for (Index i = 0; i < columns; ++i) {
      unrolled<vectors>([&](auto v) {
        const auto values = load<Lanes>(turned_.data() + i * size + v * Lanes);
        unrolled<group>([&](auto g) {
          const auto difference = values - broadcast<Lanes>(centroids[g][i]);
          sums[g][v] += difference * difference;
        });
      });
    }
    unrolled<group>([&](auto g) { unrolled<vectors>([&](auto v) { store(distances[g] + v * Lanes, sums[g][v]); }); });
  }

  const Model& model_;
  const double* weights_;
  std::vector<double> turned_;  // by column, then lane
};

}  // namespace

void find_partners(const Model& model, const double* weights, Labels labels, Partner* partners) {
  // Seekers of like weight can leave out the same lighter centroids.
  std::vector<Label> own(labels.count);
  std::iota(own.begin(), own.end(), labels.first);
  std::ranges::sort(own, {}, [&](Label label) { return weights[label]; });
  std::vector<Label> others(model.k);
  std::iota(others.begin(), others.end(), 0);
  with_simd([&](auto bytes) {
    Seekers<bytes / 8> seekers(model, weights);
    for (Index first = 0; first < labels.count; first += seekers.size) {
      std::erase_if(others, [&](Label label) { return weights[label] < weights[own[first]]; });
      seekers.seek(std::span(own).subspan(first, std::min<Index>(seekers.size, labels.count - first)), others,
                   partners);
    }
  });
}

}  // namespace shardrun::cpu
