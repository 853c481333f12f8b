#include <map>
#include <mutex>

#include "kernels/cuda/kmeans/kernels.cuh"
#include "kernels/cuda/loops.cuh"
#include "kernels/gpu_pool.hpp"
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

// Each GPU has at most one pool, which lasts as long as the process, since results may outlive their session.
class Pools {
 public:
  static Pools& all() {
    static Pools pools;
    return pools;
  }

  // Null if there is none.
  cudaMemPool_t find(int gpu) {
    const std::scoped_lock held(mutex_);
    return pools_.contains(gpu) ? pools_[gpu] : nullptr;
  }

  // Null if the GPU cannot have one. It must be the thread's device.
  cudaMemPool_t find_or_make(int gpu) {
    const std::scoped_lock held(mutex_);
    return pools_.contains(gpu) ? pools_[gpu] : pools_[gpu] = make(gpu);
  }

 private:
  static cudaMemPool_t make(int gpu) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = gpu;
    cudaMemPool_t pool = nullptr;
    if (cudaMemPoolCreate(&pool, &properties) != cudaSuccess) {
      cudaGetLastError();
      return nullptr;
    }
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "starting");
    std::uint64_t kept = total / 2;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept), "starting");
    return pool;
  }

  std::mutex mutex_;
  std::map<int, cudaMemPool_t> pools_;
};

Index idle_bytes(cudaMemPool_t pool) {
  std::uint64_t reserved = 0;
  std::uint64_t used = 0;
  check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved), "starting");
  check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used), "starting");
  return static_cast<Index>(reserved - std::min(used, reserved));
}

class GpuBackend final : public BackendOn<gpu::Loops> {
 public:
  GpuBackend(int gpu, bool is_pooled) : gpu_(gpu) {
    attach_thread();
    if (is_pooled) pool_ = Pools::all().find_or_make(gpu);
    loops().stream = gpu::Stream::create(gpu);
    if (pool_ != nullptr) check(cudaStreamCreateWithFlags(&idle_stream_, cudaStreamNonBlocking), "starting");
    kmeans_ = gpu::make_kmeans_kernels(loops().stream);
    // Loading this file's kernels takes milliseconds, and belongs to the start, not to the pass that first needs one.
    loops().stream.resident_blocks(gpu::fold_kernel<SumFold<Values<double>>>, gpu::block_threads);
  }

  GpuBackend(const GpuBackend&) = delete;
  GpuBackend& operator=(const GpuBackend&) = delete;
  ~GpuBackend() override {
    cudaStreamDestroy(handle());
    if (idle_stream_ != nullptr) cudaStreamDestroy(idle_stream_);
  }

  bool is_gpu() const override { return true; }
  void* stream() const override { return handle(); }
  void attach_thread() override { check(cudaSetDevice(gpu_), "starting"); }
  void wait() override { check(cudaStreamSynchronize(handle()), "computing"); }

  Buffer allocate(Index bytes) override {
    if (pool_ == nullptr) return gpu::allocate(bytes);
    // After the wait, which is short on a stream that has no other work, any stream may use the memory.
    void* data = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&data, std::max<Index>(bytes, 1), pool_, idle_stream_);
    if (status != cudaSuccess) cudaGetLastError();  // or the next kernel would get the blame
    check(status, "taking GPU memory (see --gpu-memory)");
    Buffer buffer{data, bytes, [](void* memory) {
                    // Kernels may still use it. After the second wait any stream may take it again.
                    cudaDeviceSynchronize();
                    cudaFreeAsync(memory, cudaStreamPerThread);
                    cudaStreamSynchronize(cudaStreamPerThread);
                  }};
    check(cudaStreamSynchronize(idle_stream_), "taking GPU memory");
    return buffer;
  }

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
  cudaMemPool_t pool_ = nullptr;
  cudaStream_t idle_stream_ = nullptr;  // on which the pool's memory is taken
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
  cudaMemPool_t pool = Pools::all().find(gpu);
  return static_cast<Index>(free) + (pool == nullptr ? 0 : idle_bytes(pool));
}

std::unique_ptr<Backend> make_gpu_backend(int gpu) { return std::make_unique<GpuBackend>(gpu, false); }
std::unique_ptr<Backend> make_pooled_gpu_backend(int gpu) { return std::make_unique<GpuBackend>(gpu, true); }

void trim_gpu_pool(int gpu) {
  if (cudaMemPool_t pool = Pools::all().find(gpu)) cudaMemPoolTrimTo(pool, 0);
}

}  // namespace shardrun
