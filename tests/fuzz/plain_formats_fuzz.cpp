// A libFuzzer target for the plain formats. The first byte chooses the file's name, and the rest is the file.
#include <fcntl.h>

#include "formats/plain/formats.hpp"

namespace shardrun {
namespace {

// A header that is accepted must describe values that the file holds.
void read_whole(const File& file, const plain::Variable& variable) {
  if (!variable.is_numeric || !variable.unsupported_type.empty()) return;
  if (variable.read_conventions) variable.read_conventions(variable.path);
  const Index count = count_of(variable.shape);
  const Index bytes = count * size_of(variable.values.type);
  if (bytes > file.size()) std::abort();
  if (count == 0) return;
  std::vector<std::byte> values(bytes);
  try {
    variable.values.read(file, Region::flat({count / 3, count}), values.data());
    variable.values.read(file, Region::flat({0, count}), values.data());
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
  const File file(scratch.descriptor_path(), O_RDONLY, names.at(data[0] % names.size()));
  try {
    if (const auto read_header = plain::header_reader_for(file)) {
      for (const plain::Variable& variable : read_header(file)) read_whole(file, variable);
    }
  } catch (const Error& error) {
    if (error.code() != Exit::bad_input) throw;
  }
  return 0;
}
