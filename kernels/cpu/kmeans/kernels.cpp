#include "kernels/cpu/kmeans/kernels.hpp"

#include <atomic>
#include <utility>

#include "kernels/cpu/loops.hpp"
#include "kernels/kmeans/steps.hpp"

namespace shardrun::cpu {
namespace {

class Kernels final : public kmeans::KernelsOn<Loops> {
 public:
  Kernels() : KernelsOn({}) {}

  Index sketch_row_bytes(Index /*columns*/, Index /*k*/) const override { return 0; }
  Index filter_bytes(const Space& /*space*/, Index /*k*/) const override { return 0; }
  void sketch(const Batch& /*batch*/, const Space& /*space*/) override {}
  void pack(const Model& /*model*/, Labels /*labels*/) override {}
  void seal(const Model& /*model*/, bool /*fresh*/) override {}

  void assign(const Batch& batch, const Model& model, const ClusterSums& sums) override {
    const auto add = [](std::int64_t& word, std::int64_t value) { std::atomic_ref(word).fetch_add(value); };
    with_float_type(batch.rows.type, [&]<class T>(T) {
      for (Index row = 0; row < batch.rows.rows; ++row) {
        const T* values = batch.rows.as<T>() + row * batch.rows.columns;
        double best = infinity;
        Label nearest = no_label;
        for (Label label = model.k - 1; label >= 0; --label) {
          if (const double distance = model.distance(values, label); distance <= best) {
            best = distance;
            nearest = label;
          }
        }
        const Label from = std::exchange(batch.labels[row], nearest);
        if (from == nearest || sums.words == nullptr) continue;
        add(*sums.moved(), 1);
        for (const auto& [label, sign] : {std::pair{from, -1}, {nearest, 1}}) {
          if (label == no_label) continue;
          add(sums.sizes()[label], sign);
          if (sums.weighted)
            sums.format.split(batch.weight(row),
                              [&](int limb, std::int64_t digit) { add(sums.weight_limbs(label)[limb], sign * digit); });
          for (Index i = 0; i < sums.columns; ++i) {
            sums.format.split(batch.weight(row) * values[i], [&](int limb, std::int64_t digit) {
              add(sums.sums_of(label)[limb * sums.columns + i], sign * digit);
            });
          }
        }
      }
    });
  }

  void distances(const Batch& batch, const Model& model, double* out) override {
    with_float_type(batch.rows.type, [&]<class T>(T) {
      for (Index row = 0; row < batch.rows.rows; ++row) {
        out[row] = model.distance(batch.rows.as<T>() + row * batch.rows.columns, std::max(batch.labels[row], 0));
      }
    });
  }

  void find_partners(const Model& model, const double* weights, Labels labels, Partner* partners) override {
    Model between = model;
    between.space.metric = {};
    for (Label own = labels.first; own < labels.first + labels.count; ++own) {
      Partner best;
      for (Label other = 0; other < model.k; ++other) {
        offer_partner(best, as_partner(own, weights[own], other, weights[other],
                                       between.distance(model.placed + own * model.space.columns, other)));
      }
      partners[own] = best;
    }
  }
};

}  // namespace

std::unique_ptr<KmeansKernels> make_kmeans_kernels() { return std::make_unique<Kernels>(); }

}  // namespace shardrun::cpu
