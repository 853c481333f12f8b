// What one lane remembers of a row's scores: the least in each class and in the best tiles (see lists.cuh).
//
// That takes about one instruction a score, where keeping the two best with their labels would take four. Two
// centroids always differ in some class or tile, so a close rival cannot hide. Scores are never negative, and so
// compare as integers, for which Hopper has a minimum of three.
#pragma once

#include "kernels/cuda/kmeans/lists.cuh"
#include "kernels/cuda/kmeans/multiply.cuh"

namespace shardrun::gpu {

__device__ inline int least_of(int a, int b, int c) { return min(min(a, b), c); }

template <int N>
class Minima {
 public:
  __device__ Minima() {
#pragma unroll
    for (int& value : fine_) value = none;
#pragma unroll
    for (int& value : coarse_) value = none;
  }

  // Takes one half's scores for the centroids from tile `first_tile` on.
  template <int Half>
  __device__ void take(const Scores<N>& scores, int first_tile) {
#pragma unroll
    for (int tile = 0; tile < std::max(N / centroid_tile, 1); ++tile) {
      const auto score = [&](int coarse, int fine) {
        return __float_as_int(scores.values[64 * tile + 16 * coarse + 4 * (fine / 2) + 2 * Half + fine % 2]);
      };
#pragma unroll
      for (int fine = 0; fine < fine_classes; ++fine) {
#pragma unroll
        for (int coarse = 0; coarse < classes; coarse += 2) {
          fine_[fine] = least_of(fine_[fine], score(coarse, fine), score(std::min(coarse + 1, classes - 1), fine));
        }
      }
      int in_tile = none;
#pragma unroll
      for (int coarse = 0; coarse < classes; ++coarse) {
        const int in_class = least_of(least_of(score(coarse, 0), score(coarse, 1), score(coarse, 2)),
                                      least_of(score(coarse, 3), score(coarse, 4), score(coarse, 5)),
                                      min(score(coarse, 6), score(coarse, 7)));
        coarse_[coarse] = min(coarse_[coarse], in_class);
        in_tile = min(in_tile, in_class);
      }
      take_tile(in_tile, first_tile + tile);
    }
  }

  __device__ int least() const { return best_; }

  __device__ Suspects at_most(int threshold) const {
    unsigned fine = 0;
    unsigned coarse = 0;
#pragma unroll
    for (int i = 0; i < fine_classes; ++i) fine |= fine_[i] <= threshold ? 1 << i : 0;
#pragma unroll
    for (int i = 0; i < classes; ++i) coarse |= coarse_[i] <= threshold ? 1 << i : 0;
    const int tiles = (best_ <= threshold ? 1 : 0) + (second_ <= threshold ? 1 : 0) + (third_ <= threshold ? 1 : 0);
    return {static_cast<std::uint8_t>(fine), static_cast<std::uint8_t>(coarse), static_cast<std::uint16_t>(tiles),
            static_cast<std::uint16_t>(best_tile_), static_cast<std::uint16_t>(second_tile_)};
  }

 private:
  static constexpr int none = 0x7f000000;
  static constexpr int classes = std::min(N / 32, coarse_classes);

  __device__ void take_tile(int value, int tile) {
    if constexpr (N > 32) {
      second_tile_ = value < best_ ? best_tile_ : (value < second_ ? tile : second_tile_);
      best_tile_ = value < best_ ? tile : best_tile_;
      third_ = min(third_, max(second_, value));
      second_ = min(second_, max(best_, value));
    }
    best_ = min(best_, value);
  }

  int fine_[fine_classes];
  int coarse_[classes];
  int best_ = none;
  int second_ = none;
  int third_ = none;
  int best_tile_ = 0;
  int second_tile_ = 0;
};

}  // namespace shardrun::gpu
