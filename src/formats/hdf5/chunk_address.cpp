#include "formats/hdf5/chunk_address.hpp"

namespace shardrun::h5 {
namespace {

// A read to this place is noted, and not made. It is read-only, so no other driver could overrun it in silence.
const std::byte nowhere{};
StoredChunk noted;  // under the library's lock

decltype(H5FD_class_t::read) usual_read;

herr_t read_or_note(H5FD_t* file, H5FD_mem_t kind, hid_t transfer, haddr_t address, std::size_t bytes, void* to) {
  if (to != &nowhere) return usual_read(file, kind, transfer, address, bytes, to);
  noted = stored_chunk(bytes, address, 0);
  return 0;
}

hid_t make_access() {
  const hid_t access = check(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_sec2(access));
  // Only an open file shows its driver's functions.
  H5FD_t* sample = H5FDopen("/dev/null", H5F_ACC_RDONLY, access, HADDR_UNDEF);
  if (sample == nullptr) throw_failure();
  H5FD_class_t driver = *sample->cls;
  check(H5FDclose(sample));
  usual_read = std::exchange(driver.read, read_or_note);
  driver.terminate = nullptr;
  // Many cluster file systems refuse locks. HDF5_USE_FILE_LOCKING would override H5Pset_file_locking(), but not this.
  driver.lock = nullptr;
  driver.unlock = nullptr;
  check(H5Pset_driver(access, check(H5FDregister(&driver)), nullptr));
  check(H5Pset_page_buffer_size(access, 0, 0, 0));
  return access;
}

}  // namespace

hid_t input_access() {
  static const hid_t access = make_access();
  return access;
}

std::optional<StoredChunk> find_chunk(hid_t dataset, const Shape& start) {
  const auto sizes = to_sizes(start);
  void* to = const_cast<std::byte*>(&nowhere);
  std::uint32_t mask = 0;
  noted = {};
  try {
#if H5_VERSION_GE(2, 0, 0)
    std::size_t capacity = std::numeric_limits<std::size_t>::max();
    check(H5Dread_chunk2(dataset, H5P_DEFAULT, sizes.data(), &mask, to, &capacity));
#else
    check(H5Dread_chunk(dataset, H5P_DEFAULT, sizes.data(), &mask, to));
#endif
  } catch (const Failure& cause) {
    // Only the words tell a chunk that was never written from a damaged index.
    const std::string_view words = cause.what();
    if (words == "chunk address isn't defined") return {};
    if (words.starts_with("addr overflow")) throw Failure("a chunk reaches beyond the end of the file");
    throw;
  }
  return StoredChunk{noted.bytes, noted.address, mask};
}

StoredChunk stored_chunk(hsize_t bytes, haddr_t address, unsigned mask) {
  constexpr hsize_t absurd = hsize_t{1} << 61;
  return {static_cast<Index>(std::min(bytes, absurd)), static_cast<Index>(std::min<hsize_t>(address, absurd)), mask};
}

}  // namespace shardrun::h5
