#include "kernels/backend_on.hpp"
#include "kernels/cpu/kmeans/kernels.hpp"
#include "kernels/cpu/loops.hpp"

namespace shardrun {
namespace {

class CpuBackend final : public BackendOn<cpu::Loops> {
 public:
  bool is_gpu() const override { return false; }
  void* stream() const override { return nullptr; }
  void attach_thread() override {}
  void wait() override {}

  Buffer allocate(Index bytes) override { return Buffer::host(bytes); }
  Buffer allocate_staging(Index bytes) override { return Buffer::host(bytes); }

  void copy(void* to, const void* from, Index bytes) override {
    if (to != from && bytes > 0) std::memcpy(to, from, bytes);
  }

  void fill(void* to, int byte, Index bytes) override { std::memset(to, byte, bytes); }

  KmeansKernels& kmeans() override { return *kmeans_; }

 private:
  std::unique_ptr<KmeansKernels> kmeans_ = cpu::make_kmeans_kernels();
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace shardrun
