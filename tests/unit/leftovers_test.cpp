// What reading leaves behind in the process of a program that calls the library.
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "formats/format.hpp"
#include "formats/hdf5/filters.hpp"
#include "storage/chunk_cache.hpp"

namespace shardrun {
namespace {

namespace fs = std::filesystem;

class Leftovers : public testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path& folder() const { return folder_; }

  Index open_files() const {
    Index count = 0;
    for (const fs::path& descriptor : fs::directory_iterator("/proc/self/fd")) {
      std::error_code closed;
      count += fs::read_symlink(descriptor, closed).parent_path() == folder_ ? 1 : 0;
    }
    return count;
  }

 private:
  fs::path folder_ = fs::canonical(testing::TempDir()) / ("leftovers" + std::to_string(::getpid()) + ".zarr");
};

TEST_F(Leftovers, ShortReadsLeaveNoDescriptor) {
  std::ofstream(folder() / "file") << "x";
  auto file = File::shared(folder() / "file");
  char byte = 0;
  for (int i = 0; i < 1000; ++i) file->read(&byte, 1, 0);
  EXPECT_EQ(open_files(), 2);
  file.reset();
  EXPECT_EQ(open_files(), 0);
}

TEST_F(Leftovers, ZarrLeavesNoDescriptor) {
  std::ofstream(folder() / ".zarray")
      << R"({"zarr_format": 2, "shape": [1], "chunks": [1], "dtype": "|u1", "compressor": null})";
  std::ofstream(folder() / "0") << "x";
  ChunkCache cache(1 << 20, folder());
  const DescribedArray array = open_container(folder())->describe({}, cache);
  char byte = 0;
  open_array(array.stored, cache)(Region::flat({0, 1}), &byte);
  EXPECT_EQ(byte, 'x');
  EXPECT_EQ(open_files(), 0);
}

TEST_F(Leftovers, TheCallersFilterCanStillWrite) {
  constexpr H5Z_filter_t lzf = 32000;
  const H5Z_class2_t callers{
      .version = H5Z_CLASS_T_VERS,
      .id = lzf,
      .encoder_present = 1,
      .decoder_present = 1,
      .filter = [](unsigned, std::size_t, const unsigned*, std::size_t bytes, std::size_t*, void**) { return bytes; }};
  const auto held = h5::lock();
  ASSERT_GE(H5Zregister(&callers), 0);
  h5::lend_filters_to_library();
  unsigned abilities = 0;
  H5Zget_filter_info(lzf, &abilities);
  EXPECT_NE(abilities & H5Z_FILTER_CONFIG_ENCODE_ENABLED, 0);
  H5Zunregister(lzf);
}

}  // namespace
}  // namespace shardrun
