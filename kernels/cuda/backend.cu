#include "kernels/cuda/kmeans/kernels.cuh"
#include "kernels/cuda/loops.cuh"
#include "kernels/gpu_probe.hpp"
#include "kernels/instances.hpp"

namespace shardrun {
namespace {

using gpu::check;

__global__ void probe_kernel() {}

// Pinning costs by the page, so this is several times faster than cudaMallocHost.
Buffer pin_huge_pages(Index bytes) {
  Buffer pages = Buffer::host(bytes);
  check(cudaHostRegister(pages.data(), bytes, cudaHostRegisterDefault), "pinning host memory (see --memory)");
  return {pages.release(), bytes, [](void* pinned) {
            cudaHostUnregister(pinned);
            std::free(pinned);
          }};
}

class GpuBackend final : public BackendOn<gpu::Loops> {
 public:
  explicit GpuBackend(int gpu) : gpu_(gpu) {
    attach_thread();
    loops().stream = gpu::Stream::create(gpu);
    kmeans_ = gpu::make_kmeans_kernels(loops().stream);
    // Loading this file's kernels takes milliseconds, and belongs to the start, not to the pass that first needs one.
    loops().stream.resident_blocks(gpu::fold_kernel<SumFold<Values<double>>>, gpu::block_threads);
  }

  GpuBackend(const GpuBackend&) = delete;
  GpuBackend& operator=(const GpuBackend&) = delete;
  ~GpuBackend() override { cudaStreamDestroy(handle()); }

  bool is_gpu() const override { return true; }
  void* stream() const override { return handle(); }
  void attach_thread() override { check(cudaSetDevice(gpu_), "starting"); }
  void wait() override { check(cudaStreamSynchronize(handle()), "computing"); }

  Buffer allocate(Index bytes) override { return gpu::allocate(bytes); }

  Buffer allocate_staging(Index bytes) override {
    if (bytes >= Buffer::huge_bytes) return pin_huge_pages(bytes);
    void* data = nullptr;
    check(cudaMallocHost(&data, std::max<Index>(bytes, 1)), "pinning host memory");
    return {data, bytes, [](void* pinned) { cudaFreeHost(pinned); }};
  }

  void copy(void* to, const void* from, Index bytes) override {
    if (to != from && bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle()), "copying");
  }

  void fill(void* to, int byte, Index bytes) override {
    check(cudaMemsetAsync(to, byte, bytes, handle()), "clearing memory");
  }

  void summarize(const View& tile, Lines lines, Needs needs, const StatOutputs& outputs) override {
    with_kernel_type(tile.type, [&]<class T>(T) { reduce::summarize<T>(loops(), tile, lines, needs, outputs); });
  }

  KmeansKernels& kmeans() override { return *kmeans_; }

 private:
  cudaStream_t handle() const { return loops().stream.handle; }

  int gpu_;
  std::unique_ptr<KmeansKernels> kmeans_;
};

}  // namespace

CudaVersions cuda_versions() {
  CudaVersions versions{.runtime = CUDART_VERSION};
  cudaDriverGetVersion(&versions.driver);
  return versions;
}

int count_gpus(std::string& why_none) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  why_none =
      status == cudaErrorInsufficientDriver ? "the NVIDIA driver is absent or too old" : cudaGetErrorString(status);
  return status == cudaSuccess ? count : 0;
}

std::string why_no_kernel_runs(int gpu) {
  cudaError_t status = cudaSetDevice(gpu);
  cudaGetLastError();  // an earlier call's error is not the kernel's
  if (status == cudaSuccess) {
    probe_kernel<<<1, 1>>>();
    status = cudaGetLastError();
  }
  if (status == cudaSuccess) status = cudaStreamSynchronize(nullptr);
  return status == cudaSuccess ? "" : cudaGetErrorString(status);
}

GpuId gpu_id(int gpu) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "starting");
  return std::to_array(properties.uuid.bytes);
}

GpuModel gpu_model(int gpu) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "starting");
  return {properties.name, static_cast<Index>(properties.totalGlobalMem)};
}

Index free_gpu_bytes(int gpu) {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaSetDevice(gpu), "starting");
  check(cudaMemGetInfo(&free, &total), "starting");
  return static_cast<Index>(free);
}

std::unique_ptr<Backend> make_gpu_backend(int gpu) { return std::make_unique<GpuBackend>(gpu); }

}  // namespace shardrun
