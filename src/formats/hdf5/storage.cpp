#include "formats/hdf5/storage.hpp"

#include <fmt/format.h>

#include "formats/hdf5/chunk_index.hpp"

namespace shardrun::h5 {
namespace {

namespace fs = std::filesystem;

// The library would read on, past the end of the values.
void check_sizes(const Located& located, StorageKind kind) {
  const hid_t dataset = located.dataset;
  if (!std::ranges::equal(located.extent, largest_shape_of(Handle(H5Dget_space(dataset))), std::less_equal()))
    throw Failure("it claims a shape larger than its own maximum");
  if (kind != StorageKind::contiguous && kind != StorageKind::compact) return;
  const hsize_t stored = H5Dget_storage_size(dataset);
  if (stored == 0 && kind == StorageKind::contiguous) return;  // never written
  const Int128 needed =
      Int128{count_of(located.extent)} * (has_fixed_size(located.type) ? H5Tget_size(located.type) : 1);
  const haddr_t offset = kind == StorageKind::contiguous ? H5Dget_offset(dataset) : 0;
  if (needed > stored || needed + offset > located.holder().identity().bytes)
    throw Failure(fmt::format("it claims {} bytes, which the file does not hold", needed));
}

// The library reads zeros past the end of such a file.
std::vector<InputFile> raw_files_of(const Located& located, hid_t creation) {
  std::vector<InputFile> files;
  hsize_t left = count_of(located.extent) * H5Tget_size(located.type);
  for (int i = 0; i < H5Pget_external_count(creation); ++i) {
    std::array<char, 4096> name{};
#if H5_VERSION_GE(2, 0, 0)
    HDoff_t offset = 0;
#else
    off_t offset = 0;
#endif
    hsize_t bytes = 0;
    check(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &bytes));
    bytes = std::min(bytes, left);
    left -= bytes;
    const std::string path = raw_file_path(name.data(), located.holder().name());
    std::error_code ignored;
    files.push_back(fs::is_regular_file(path, ignored) ? InputFile::of(path) : InputFile::absent(path));
    if (bytes == 0) continue;
    if (files.back().bytes < 0) throw Failure(fmt::format("its external storage {} is absent", path));
    if (std::cmp_less(files.back().bytes, offset + bytes))
      throw Failure(fmt::format("its external storage {} ends before byte {}", path, offset + bytes));
  }
  return files;
}

}  // namespace

Chunking chunking_of(hid_t dataset, hid_t creation) {
  const Shape extent = shape_of(Handle(H5Dget_space(dataset)));
  std::vector<hsize_t> sizes(H5S_MAX_RANK);
  sizes.resize(std::min(H5S_MAX_RANK, check(H5Pget_chunk(creation, H5S_MAX_RANK, sizes.data()))));
  const Shape shape(sizes.begin(), sizes.end());
  const auto element_bytes = static_cast<Index>(H5Tget_size(Handle(H5Dget_type(dataset))));
  if (shape.empty() || shape.size() != extent.size() || claimed_count(shape) * element_bytes > max_elements ||
      count_of(shape) * element_bytes == 0) {
    throw Failure("it claims an impossible shape for its chunks");
  }
  return {{extent, shape}, count_of(shape) * element_bytes, filters_of(creation)};
}

StorageKind storage_kind(hid_t creation) {
  switch (check(H5Pget_layout(creation))) {
    case H5D_COMPACT: return StorageKind::compact;
    case H5D_CHUNKED: return StorageKind::chunked;
    case H5D_VIRTUAL: throw Failure("its virtual layout is damaged");
    default: return H5Pget_external_count(creation) > 0 ? StorageKind::raw_files : StorageKind::contiguous;
  }
}

Storage storage_of(const Located& located) {
  if (located.is_one_array_in_its_file()) {
    check_sizes(located, StorageKind::contiguous);
    return {};
  }
  const Handle creation(H5Dget_create_plist(located.dataset));
  Storage storage{storage_kind(creation)};
  check_sizes(located, storage.kind);
  if (storage.kind == StorageKind::chunked) storage.chunking = chunking_of(located.dataset, creation);
  if (storage.kind == StorageKind::raw_files) storage.raw_files = raw_files_of(located, creation);
  return storage;
}

void check_filters(const Located& located, const ChunkFilters& filters) {
  for (std::size_t i = 0; i < filters.size(); ++i) {
    if (is_available(filters[i])) continue;
    bool is_skipped = true;
    for_each_written_chunk(located.dataset, [&](const Shape&, const StoredChunk& chunk) {
      return is_skipped = (chunk.mask >> i & 1) != 0;
    });
    if (is_skipped) continue;
    throw Failure(fmt::format("{} needs the HDF5 filter {} ({}); install its plugin, or set HDF5_PLUGIN_PATH to it",
                              located.holder().name(), filters[i].id, filters[i].name));
  }
}

void check_chunk_sizes(const Located& located, const Chunking& chunking, Index written) {
  if (chunking.filters.empty() && has_fixed_size(located.type) &&
      H5Dget_storage_size(located.dataset) != Int128{written} * chunking.bytes) {
    throw Failure(fmt::format("its chunks do not hold {} bytes each", chunking.bytes));
  }
}

}  // namespace shardrun::h5
