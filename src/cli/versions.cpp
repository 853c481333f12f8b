#include "cli/versions.hpp"

#include "comm/collectives.hpp"
#include "formats/hdf5/version.hpp"

namespace shardrun {

std::vector<Version> versions() {
  const auto dotted = [](int code) { return code == 0 ? "" : fmt::format("{}.{}", code / 1000, code % 1000 / 10); };
  const CudaVersions cuda = cuda_versions();
  return {{"shardrun", SHARDRUN_VERSION},
          {"mpi", mpi_version()},
          {"hdf5", hdf5_version()},
          {"cuda_runtime", dotted(cuda.runtime)},
          {"cuda_driver", dotted(cuda.driver)},
          {"nccl", nccl_version()}};
}

}  // namespace shardrun
