// A libFuzzer target for Zarr. The input is the metadata of an array, a null byte, and the file of its first chunk.
#include <fcntl.h>
#include <unistd.h>

#include "formats/zarr/chunk_files.hpp"
#include "formats/zarr/zarr_format.hpp"

namespace shardrun {
namespace {

namespace fs = std::filesystem;

void write_file(const fs::path& path, std::string_view content) {
  fs::create_directories(path.parent_path());
  File(path, O_WRONLY | O_CREAT | O_TRUNC, path).write(content.data(), std::ssize(content), 0);
}

void read_store(const fs::path& store, std::string_view chunk) {
  constexpr Index most_bytes = 1 << 20;
  ChunkCache cache(most_bytes, store);
  const auto container = zarr_format().open({.name = store});
  container->list();
  const auto layout = from_bytes<zarr::Layout>(container->describe({}, cache).stored.details);
  if (layout.chunks.count() == 0) return;
  const Index last = layout.files.count() - 1;
  if (zarr::file_with_key(layout, zarr::key_of(layout, last)) != last) std::abort();
  write_file(store / zarr::key_of(layout, 0), chunk);
  const StoredArray array = container->describe({}, cache).stored;
  if (layout.chunk_bytes() > most_bytes) return;
  const Index count = std::min<Index>(count_of(array.shape), 1000);
  std::vector<std::byte> values(count * size_of(array.type));
  const ArrayReader read = zarr_format().reader(array, cache);
  read(Region::flat({count / 3, count}), values.data());
  read(Region::flat({0, count}), values.data());
}

}  // namespace
}  // namespace shardrun

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardrun;
  static const fs::path store = fs::temp_directory_path() / fmt::format("fuzz-{}.zarr", getpid());
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view metadata = input.substr(0, input.find('\0'));
  const bool is_version_2 = metadata.find("compressor") != std::string_view::npos;
  write_file(store / (is_version_2 ? ".zarray" : "zarr.json"), metadata);
  if (is_version_2) write_file(store / ".zattrs", metadata);
  try {
    read_store(store, input.substr(std::min(metadata.size() + 1, size)));
  } catch (const Error& error) {
    if (error.code() != Exit::bad_input) throw;
  }
  fs::remove_all(store);
  return 0;
}
