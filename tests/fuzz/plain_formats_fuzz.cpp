// A libFuzzer target for the plain formats. The first byte chooses the file's name, and the rest is the file.
#include <fcntl.h>

#include "core/error.hpp"
#include "formats/plain/plain_format.hpp"

namespace shardrun {
namespace {

// A header that is accepted must describe values that the file holds.
void read_whole(const File& file, const StoredArray& array) {
  const Index count = count_of(array.shape);
  const Index bytes = count * size_of(array.type);
  if (bytes > file.size()) std::abort();
  if (count == 0) return;
  std::vector<std::byte> values(bytes);
  try {
    array.plain->read(file, Region::flat({count / 3, count}), values.data());
    array.plain->read(file, Region::flat({0, count}), values.data());
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("rows of different lengths") == std::string_view::npos) std::abort();
  }
}

}  // namespace
}  // namespace shardrun

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardrun;
  if (size == 0) return 0;
  static constexpr std::array names{"in", "in.npy", "in.safetensors", "in.fvecs", "in.bvecs", "in.fbin", "in.u8bin"};
  static const File scratch = File::scratch(std::filesystem::temp_directory_path());
  scratch.write(data + 1, static_cast<Index>(size) - 1, 0);
  scratch.truncate(static_cast<Index>(size) - 1);
  static ChunkCache cache(0, ".");
  const auto file = std::make_shared<const File>(scratch.descriptor_path(), O_RDONLY, names.at(data[0] % names.size()));
  const std::string start(data + 1, data + std::min<std::size_t>(size, 17));
  try {
    if (const auto container = plain_format().open({file->name(), file, start})) {
      for (const Listed& listed : container->list())
        read_whole(*file, container->describe({.path = listed.path}, cache).stored);
    }
  } catch (const Error& error) {
    if (error.code() != Exit::bad_input) throw;
  }
  return 0;
}
