#include "api/callers_gpu.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstdint>

#include "core/error.hpp"

#ifdef SHARDRUN_NCCL
#include <cuda_runtime_api.h>
#endif

namespace shardrun {
namespace {

// The runtime's cudaGetDevice() would start the driver, and its cudaSetDevice() would make a context.
struct DriverCalls {
  std::atomic<int (*)(void**)> get_context;
  std::atomic<int (*)(void*)> set_context;
};

// Null if the process has not loaded the driver. Searching for it is slow, so that waits for a new library to load.
const DriverCalls* loaded_driver() {
  static DriverCalls calls;
  static std::atomic<std::uint64_t> loads_searched = 0;
  if (calls.set_context != nullptr) return &calls;
  std::uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* count) {
        *static_cast<std::uint64_t*>(count) = library->dlpi_adds;
        return 1;
      },
      &loads);
  if (loads == loads_searched) return nullptr;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver != nullptr) {
    calls.get_context = reinterpret_cast<int (*)(void**)>(dlsym(driver, "cuCtxGetCurrent"));
    if (calls.get_context != nullptr)
      calls.set_context = reinterpret_cast<int (*)(void*)>(dlsym(driver, "cuCtxSetCurrent"));
  }
  if (calls.set_context != nullptr) return &calls;
  loads_searched = loads;
  return nullptr;
}

}  // namespace

CallersGpu::CallersGpu() {
  if (const DriverCalls* driver = loaded_driver()) driver->get_context.load()(&context_);
}

CallersGpu::~CallersGpu() {
  if (const DriverCalls* driver = loaded_driver()) driver->set_context.load()(context_);
}

#ifdef SHARDRUN_NCCL
void use_gpu(int gpu) { cudaSetDevice(gpu); }

void wait_for_stream(int gpu, void* stream) {
  use_gpu(gpu);
  if (const cudaError_t status = cudaStreamSynchronize(static_cast<cudaStream_t>(stream)); status != cudaSuccess)
    throw failure("GPU error while waiting for the caller's stream: {}", cudaGetErrorString(status));
}
#else
void use_gpu(int /*gpu*/) {}
void wait_for_stream(int /*gpu*/, void* /*stream*/) {}
#endif

}  // namespace shardrun
