#include "formats/hdf5/chunk_address.hpp"

namespace shardrun::h5 {
namespace {

// The driver notes a read to `watched`, and does not make it. The library's lock guards all three.
const void* watched = nullptr;
StoredChunk noted;
int noted_reads = 0;

enum class Medium : std::uint8_t { disk, memory };

// A copy of the driver that `access` names, which watches its reads.
template <Medium>
H5FD_class_t watching_driver(hid_t access, const char* sample_name, unsigned flags) {
  // Only an open file shows its driver's functions.
  H5FD_t* sample = H5FDopen(sample_name, flags, access, HADDR_UNDEF);
  if (sample == nullptr) throw_failure();
  H5FD_class_t driver = *sample->cls;
  check(H5FDclose(sample));
  static const auto usual_read = driver.read;
  driver.read = [](H5FD_t* file, H5FD_mem_t kind, hid_t transfer, haddr_t address, std::size_t bytes, void* to) {
    if (to != watched) return usual_read(file, kind, transfer, address, bytes, to);
    noted = stored_chunk(bytes, address, 0);
    ++noted_reads;
    return 0;
  };
  driver.terminate = nullptr;
  return driver;
}

hid_t make_access() {
  const hid_t access = check(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_sec2(access));
  H5FD_class_t driver = watching_driver<Medium::disk>(access, "/dev/null", H5F_ACC_RDONLY);
  // Many cluster file systems refuse locks. HDF5_USE_FILE_LOCKING would override H5Pset_file_locking(), but not this.
  driver.lock = nullptr;
  driver.unlock = nullptr;
  check(H5Pset_driver(access, check(H5FDregister(&driver)), nullptr));
  check(H5Pset_page_buffer_size(access, 0, 0, 0));
  return access;
}

std::optional<StoredChunk> note_raw_read(hid_t dataset, const Shape& start, void* to) {
  const auto sizes = to_sizes(start);
  std::uint32_t mask = 0;
  watched = to;
  noted_reads = 0;
#if H5_VERSION_GE(2, 0, 0)
  std::size_t capacity = std::numeric_limits<std::size_t>::max();
  const herr_t status = H5Dread_chunk2(dataset, H5P_DEFAULT, sizes.data(), &mask, to, &capacity);
#else
  const herr_t status = H5Dread_chunk(dataset, H5P_DEFAULT, sizes.data(), &mask, to);
#endif
  watched = nullptr;
  try {
    check(status);
  } catch (const Failure& cause) {
    // Only the words tell a chunk that was never written from a damaged index.
    const std::string_view words = cause.what();
    if (words == "chunk address isn't defined") return {};
    if (words.starts_with("addr overflow")) throw Failure("a chunk reaches beyond the end of the file");
    throw;
  }
  if (noted_reads != 1) throw Failure("HDF5 did not tell where a chunk lies");
  return StoredChunk{noted.bytes, noted.address, mask};
}

// Writes one of a data set's two chunks, and compares what is noted of both with what the documented call says.
bool passes_self_check() {
  constexpr const char* name = "/dev/null/self-check";  // which no file can have
  constexpr Index length = 16;
  const Handle in_memory(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_core(in_memory, 4096, /*backing_store=*/false));
  const H5FD_class_t driver = watching_driver<Medium::memory>(in_memory, name, H5F_ACC_RDWR | H5F_ACC_CREAT);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_driver(access, check(H5FDregister(&driver)), H5Pget_driver_info(in_memory)));
  const Handle file(H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access));
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_chunk(creation, 1, to_sizes({length}).data()));
  const Handle dataset(
      H5Dcreate2(file, "values", H5T_NATIVE_UINT8, make_space({2 * length}), H5P_DEFAULT, creation, H5P_DEFAULT));
  std::array<std::uint8_t, length> buffer{};
  const hsize_t start = length;
  check(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, &start, length, buffer.data()));
  unsigned mask = 0;
  haddr_t address = 0;
  hsize_t bytes = 0;
  check(H5Dget_chunk_info_by_coord(dataset, &start, &mask, &address, &bytes));

  const auto found = note_raw_read(dataset, {length}, buffer.data());
  return found && std::cmp_equal(found->address, address) && found->bytes == length &&
         !note_raw_read(dataset, {0}, buffer.data());
}

}  // namespace

hid_t input_access() {
  static const hid_t access = make_access();
  return access;
}

bool can_find_chunks() {
  static const bool passes = [] {
    try {
      return passes_self_check();
    } catch (const Failure&) {
      return false;
    }
  }();
  return passes;
}

std::optional<StoredChunk> find_chunk(hid_t dataset, const Shape& start) {
  // It is read-only, so nothing could overrun it in silence.
  static const std::byte nowhere{};
  return note_raw_read(dataset, start, const_cast<std::byte*>(&nowhere));
}

StoredChunk stored_chunk(hsize_t bytes, haddr_t address, unsigned mask) {
  constexpr hsize_t cap = hsize_t{1} << 61;
  return {static_cast<Index>(std::min(bytes, cap)), static_cast<Index>(std::min<hsize_t>(address, cap)), mask};
}

}  // namespace shardrun::h5
