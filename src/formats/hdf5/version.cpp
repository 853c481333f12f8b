#include "formats/hdf5/version.hpp"

#include "formats/hdf5/hdf5.hpp"

namespace shardrun {

std::string hdf5_version() {
  const auto held = h5::lock();
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  H5get_libversion(&major, &minor, &release);
  return fmt::format("{}.{}.{}", major, minor, release);
}

}  // namespace shardrun
