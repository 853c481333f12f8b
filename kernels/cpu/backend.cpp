#include "kernels/cpu/kmeans/kernels.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/cpu/narrow.hpp"
#include "kernels/cpu/statistics/columns.hpp"
#include "kernels/cpu/statistics/rows.hpp"
#include "kernels/instances.hpp"

namespace shardrun {
namespace {

class CpuBackend final : public BackendOn<cpu::Loops> {
 public:
  bool is_gpu() const override { return false; }
  void* stream() const override { return nullptr; }
  void attach_thread() override {}
  void wait() override { columns_.flush(); }

  Buffer allocate(Index bytes) override { return Buffer::host(bytes); }
  Buffer allocate_staging(Index bytes) override { return Buffer::host(bytes); }

  void copy(void* to, const void* from, Index bytes) override {
    if (to != from && bytes > 0) std::memcpy(to, from, bytes);
  }

  void fill(void* to, int byte, Index bytes) override { std::memset(to, byte, bytes); }

  View convert(const View& tile, const Output& out) override {
    if (const auto widened = cpu::try_widen_halves(tile, out)) return *widened;
    return BackendOn::convert(tile, out);
  }

  Type statistics_type(Type stored, Needs needs, bool down_columns) const override {
    const bool takes_stored = !is_half(stored) && (!down_columns || cpu::ColumnLanes::serves(stored, needs));
    return takes_stored ? stored : float_kernel_type(stored);
  }

  // Even short columns go faster in lanes.
  Index longest_whole_line(bool down_columns) const override { return down_columns ? 0 : cpu::longest_run; }

  void summarize(const View& tile, Lines lines, Needs needs, const StatOutputs& outputs) override {
    cpu::summarize_rows(tile, {lines.count(), lines.length}, needs, outputs);
  }

  void accumulate(const View& tile, Lines lines, Index first_step, const Summaries& state) override {
    if (lines.inner == 1) return cpu::accumulate_rows(tile, lines, first_step, state);
    if (cpu::ColumnLanes::serves(tile.type, state.needs) && !columns_.struggles_with(state))
      return columns_.accumulate(tile, lines, first_step, state);
    BackendOn::accumulate(tile, lines, first_step, state);
  }

  void move_carries(const Summaries& state) override {
    wait();
    BackendOn::move_carries(state);
  }

  void finish(const Summaries& state, Type type, Index length, const StatOutputs& outputs) override {
    wait();
    BackendOn::finish(state, type, length, outputs);
  }

  KmeansKernels& kmeans() override { return *kmeans_; }

 private:
  cpu::ColumnLanes columns_;
  std::unique_ptr<KmeansKernels> kmeans_ = cpu::make_kmeans_kernels();
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace shardrun
