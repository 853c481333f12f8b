// The calling thread's state in CUDA, which a call of the library must leave as it was.
#pragma once

namespace shardrun {

// Restores the thread's current CUDA context at the end of its life. It never starts CUDA.
class CallersGpu {
 public:
  CallersGpu();
  CallersGpu(const CallersGpu&) = delete;
  CallersGpu& operator=(const CallersGpu&) = delete;
  ~CallersGpu();

 private:
  void* context_ = nullptr;
};

// Makes `gpu` the thread's device, and waits for the work that is queued on the cudaStream_t.
void wait_for_stream(int gpu, void* stream);
void use_gpu(int gpu);

}  // namespace shardrun
