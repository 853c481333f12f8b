#include "kernels/cpu/kmeans/kernels.hpp"

#include "kernels/cpu/kmeans/assign.hpp"
#include "kernels/cpu/kmeans/partners.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/kmeans/steps.hpp"

namespace shardrun::cpu {
namespace {

class Kernels final : public kmeans::KernelsOn<Loops> {
 public:
  Kernels() : KernelsOn({}) {}

  // Scoring a very small model costs less than keeping bounds.
  Index sketch_row_bytes(Index columns, Index k) const override {
    return (k + 16) * (columns + 5) < 1024 ? 0 : sizeof(Bounds);
  }

  Index filter_bytes(const Space& space, Index k) const override { return Filter::bytes(space.columns, k); }

  void sketch(const Batch& batch, const Space& space) override {
    if (space.sketch_row_bytes > 0) std::fill_n(static_cast<Bounds*>(batch.sketch), batch.rows.rows, Bounds{});
  }

  void pack(const Model& model, Labels labels) override { pack_filter(model, labels); }
  void seal(const Model& model, bool fresh) override { seal_filter(model, fresh); }

  void assign(const Batch& batch, const Model& model, const ClusterSums& sums) override {
    cpu::assign(batch, model, sums, scratch_);
  }

  void distances(const Batch& batch, const Model& model, double* out) override {
    std::array<Pairing, 512> pairs;
    for (Row first = 0; first < batch.rows.rows; first += pairs.size()) {
      const Index count = std::min(std::ssize(pairs), batch.rows.rows - first);
      for (Row i = 0; i < count; ++i) pairs[i] = {first + i, std::max(batch.labels[first + i], 0)};
      exact_distances(batch.rows, model, std::span(pairs).first(count), out + first);
    }
  }

  void find_partners(const Model& model, const double* weights, Labels labels, Partner* partners) override {
    cpu::find_partners(model, weights, labels, partners);
  }

 private:
  AssignScratch scratch_;
};

}  // namespace

std::unique_ptr<KmeansKernels> make_kmeans_kernels() { return std::make_unique<Kernels>(); }

}  // namespace shardrun::cpu
