// The contract of the kernels, which the CPU and the GPU meet with the same bits.
#pragma once

#include <memory>
#include <string>

#include "kernels/buffer.hpp"
#include "kernels/kmeans/kernels.hpp"
#include "kernels/statistics.hpp"

namespace shardrun {

namespace cpu {
struct Loops;
}
namespace gpu {
struct Loops;  // NOLINT(bugprone-forward-declaration-namespace): only builds with CUDA use it
}
class Backend;

// Instantiated in kernels/instances.hpp.
template <class Loops, class Kernel>
void run_kernel(Backend& backend, const Kernel& kernel);

// One thread's queue of work on a device. Calls run in order, and may still be running when they return.
// Pointers are to the device's memory, and tiles have a kernel type, unless a call says otherwise.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual bool is_gpu() const = 0;
  virtual void* stream() const = 0;  // the cudaStream_t, if any
  virtual void attach_thread() = 0;  // before a new thread's first call
  virtual void wait() = 0;

  virtual Buffer allocate(Index bytes) = 0;
  virtual Buffer allocate_staging(Index bytes) = 0;                // host memory that the device copies fastest
  virtual void copy(void* to, const void* from, Index bytes) = 0;  // between host and device memory, either way
  virtual void fill(void* to, int byte, Index bytes) = 0;

  // Runs an operation's own kernel: a struct of arguments whose operator() takes either device's loops.
  template <class Kernel>
  void run(const Kernel& kernel) {
#ifdef SHARDRUN_HAS_CUDA
    if (is_gpu()) return run_kernel<gpu::Loops>(*this, kernel);
#endif
    run_kernel<cpu::Loops>(*this, kernel);
  }

  // Widens a tile of any type to out.type. A value that changes is a Fault.
  virtual View convert(const View& tile, const Output& out) = 0;

  // The type in which summarize() and accumulate() want values of `stored`. It may be no kernel type. Whichever it is,
  // Summaries hold what float_kernel_type() would give.
  virtual Type statistics_type(Type stored, Needs /*needs*/, bool /*down_columns*/) const {
    return float_kernel_type(stored);
  }
  // Statistics of lines that the tile holds whole, of up to longest_whole_line() values. That beats keeping their
  // state.
  virtual Index longest_whole_line(bool /*down_columns*/) const { return 256; }
  virtual void summarize(const View& tile, Lines lines, Needs needs, const StatOutputs& outputs) = 0;
  // Statistics of lines that come in parts, in any order. The tile starts at `first_step` of its lines.
  virtual void clear(const Summaries& state) = 0;
  virtual void accumulate(const View& tile, Lines lines, Index first_step, const Summaries& state) = 0;
  virtual void move_carries(const Summaries& state) = 0;  // due every additions_between_carries steps
  virtual void merge(const Summaries& into, const Summaries& from) = 0;
  virtual void drop_stale_positions(const Summaries& state) = 0;  // due after `keys` were combined from outside
  virtual void finish(const Summaries& state, Type type, Index length, const StatOutputs& outputs) = 0;

  virtual KmeansKernels& kmeans() = 0;
};

std::unique_ptr<Backend> make_cpu_backend();

using GpuId = std::array<char, 16>;

struct GpuModel {
  std::string name;
  Index bytes = 0;
};

// In CUDA's own encoding, or zero if absent.
struct CudaVersions {
  int runtime = 0;
  int driver = 0;
};
CudaVersions cuda_versions();

// A build without CUDA, or a machine without a driver, has no GPUs; `why_none` then says so.
int count_gpus(std::string& why_none);
GpuId gpu_id(int gpu);
GpuModel gpu_model(int gpu);
Index free_gpu_bytes(int gpu);
std::unique_ptr<Backend> make_gpu_backend(int gpu);

}  // namespace shardrun
