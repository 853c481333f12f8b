#include "api/callers_gpu.hpp"

#include <dlfcn.h>

#include "core/error.hpp"

#ifdef SHARDRUN_NCCL
#include <cuda_runtime_api.h>
#endif

namespace shardrun {
namespace {

// The runtime's cudaGetDevice() would start the driver, and its cudaSetDevice() would make a context.
template <class Argument>
void call_driver(void* driver, const char* name, Argument argument) {
  if (void* function = dlsym(driver, name)) reinterpret_cast<int (*)(Argument)>(function)(argument);
}

}  // namespace

CallersGpu::CallersGpu() : driver_(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
  if (driver_ != nullptr) call_driver(driver_, "cuCtxGetCurrent", &context_);
}

CallersGpu::~CallersGpu() {
  if (driver_ == nullptr) driver_ = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver_ == nullptr) return;
  call_driver(driver_, "cuCtxSetCurrent", context_);
  dlclose(driver_);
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
