// Prepares the edges of a histogram for its kernels.
#pragma once

#include <vector>

#include "kernels/backend.hpp"
#include "kernels/histogram.hpp"

namespace shardrun::histogram {

class DeviceBins {
 public:
  // `edges` rise. `type` is the kernel type of the values.
  DeviceBins(Backend& backend, const std::vector<double>& edges, bool is_logarithmic, Type type) {
    bins_.count = static_cast<int>(edges.size() - 1);
    const double span = is_logarithmic ? std::log2(edges.back() / edges.front()) : edges.back() - edges.front();
    bins_.origin = is_logarithmic ? 1 / edges.front() : edges.front();
    bins_.scale = bins_.count / span;
    // The devices' float32 logarithms differ, but up to here each is within a twentieth of a bin of the true one.
    const bool has_good_logarithm = bins_.scale * (1 + span) < 0x1p16;
    with_float_type(type, [&]<class F>(F) {
      const std::vector<F> thresholds = thresholds_of<F>(edges);
      if (is_logarithmic ? has_good_logarithm && guesses_well<Guess::logarithmic>(thresholds)
                         : guesses_well<Guess::linear>(thresholds))
        bins_.guess = is_logarithmic ? Guess::logarithmic : Guess::linear;
      memory_ = backend.allocate(std::ssize(thresholds) * Index{sizeof(F)});
      backend.copy(memory_.data(), thresholds.data(), memory_.bytes());
      backend.wait();
    });
    bins_.thresholds = memory_.data();
  }

  const Bins& view() const { return bins_; }

 private:
  // A float32 reaches an edge exactly if it reaches the edge rounded up. The last bin includes its upper edge.
  template <class F>
  static std::vector<F> thresholds_of(const std::vector<double>& edges) {
    std::vector<F> thresholds;
    thresholds.reserve(edges.size());
    for (const double& edge : edges) {
      const auto nearest = static_cast<F>(edge);
      const bool is_short = nearest < edge || (nearest == edge && &edge == &edges.back());
      thresholds.push_back(is_short ? std::nextafter(nearest, std::numeric_limits<F>::infinity()) : nearest);
    }
    return thresholds;
  }

  // The guess rises with the value, so it is enough to try it on both sides of every edge.
  template <Guess How, class F>
  bool guesses_well(const std::vector<F>& thresholds) const {
    const SlotOf<F, How> slot_of(bins_);
    for (int edge = 0; edge <= bins_.count; ++edge) {
      for (const F value : {std::nextafter(thresholds[edge], -std::numeric_limits<F>::infinity()), thresholds[edge]}) {
        if (!(std::abs(double{slot_of.place(value)} - edge) < 0.25)) return false;
      }
    }
    return bins_.count < (1 << 22) || sizeof(F) == 8;  // or adding a half would round
  }

  Bins bins_;
  Buffer memory_;
};

}  // namespace shardrun::histogram
