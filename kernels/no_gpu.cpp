// Stands in for cuda/ in a build without CUDA.
#include <stdexcept>

#include "kernels/backend.hpp"
#include "kernels/gpu_pool.hpp"
#include "kernels/gpu_probe.hpp"
#include "kernels/scan_chain.hpp"

namespace shardrun {
namespace {

constexpr const char* reason = "this program was built without CUDA";

}  // namespace

CudaVersions cuda_versions() { return {}; }

int count_gpus(std::string& why_none) {
  why_none = reason;
  return 0;
}

std::string why_no_kernel_runs(int /*gpu*/) { return reason; }
GpuId gpu_id(int /*gpu*/) { throw std::logic_error(reason); }
GpuModel gpu_model(int /*gpu*/) { throw std::logic_error(reason); }
Index free_gpu_bytes(int /*gpu*/) { throw std::logic_error(reason); }
std::unique_ptr<Backend> make_gpu_backend(int /*gpu*/) { throw std::logic_error(reason); }
std::unique_ptr<Backend> make_pooled_gpu_backend(int /*gpu*/) { throw std::logic_error(reason); }
void trim_gpu_pool(int /*gpu*/) { throw std::logic_error(reason); }
void scan::Chain::run(Backend& /*backend*/) const { throw std::logic_error(reason); }

}  // namespace shardrun
