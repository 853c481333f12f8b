#include "formats/hdf5/hdf5.hpp"

#include <cstdlib>

#include "core/error.hpp"

namespace shardrun::h5 {
namespace {

constinit std::recursive_mutex library_mutex;

}  // namespace

void Lock::take() {
  library_mutex.lock();
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);  // each thread has its own setting
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

void Lock::release() {
  H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
  library_mutex.unlock();
}

void throw_failure() {
  // The innermost entry is the cause, unless it is only the search for a plugin.
  std::string cause;
  const auto take = [](unsigned, const H5E_error2_t* entry, void* text) -> herr_t {
    auto& found = *static_cast<std::string*>(text);
    if (found.empty() && entry->desc != nullptr && entry->maj_num != H5E_PLUGIN) found = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take, &cause);
  // A failed system call comes with its time, buffer and more, over several lines.
  constexpr std::string_view mark = "errno = ";
  if (const auto at = cause.rfind(mark); at != std::string::npos)
    cause = system_reason(static_cast<int>(std::strtol(&cause[at + mark.size()], nullptr, 10)));
  if (cause.starts_with("bad version") || cause.starts_with("bad superblock version")) {
    cause = fmt::format(
        "it is in a format of a later HDF5, such as HDF5 2 writes with libver 'latest', which this build's HDF5 {}.{} "
        "cannot read, or else it is damaged ({}); build shardrun with that HDF5, or write the file in an earlier "
        "format, as h5repack --low=0 --high=2 -f GZIP=1 does",
        H5_VERS_MAJOR, H5_VERS_MINOR, cause);
  }
  throw Failure(cause.empty() ? "HDF5 gave no reason" : cause);
}

Handle native_type(Type type) {
  if (is_half(type)) {
    const std::size_t fraction_bits = type == Type::f16 ? 10 : 7;
    Handle half(H5Tcopy(H5T_NATIVE_FLOAT));
    check(H5Tset_fields(half, 15, fraction_bits, 15 - fraction_bits, 0, fraction_bits));
    check(H5Tset_size(half, 2));
    check(H5Tset_ebias(half, type == Type::f16 ? 15 : 127));
    return half;
  }
  if (is_float(type)) return Handle(H5Tcopy(type == Type::f32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE));
  const std::array types{H5T_NATIVE_INT8,  H5T_NATIVE_INT16,  H5T_NATIVE_INT32,  H5T_NATIVE_INT64,
                         H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64};
  return Handle(H5Tcopy(types.at(static_cast<std::size_t>(type))));
}

Type float_family(hid_t type) { return H5Tget_ebias(type) == 127 ? Type::bf16 : Type::f16; }

Handle make_space(const Shape& shape) {
  const std::vector<hsize_t> extent = to_sizes(shape);
  return Handle(shape.empty() ? H5Screate(H5S_SCALAR)
                              : H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr));
}

std::vector<std::string> read_texts(hid_t attribute, hid_t type, Index count) {
  return read_texts(count, [&](void* to) { check(H5Aread(attribute, type, to)); });
}

std::vector<std::string> read_texts(Index count, const std::function<void(void*)>& read) {
  std::vector<char*> pointers(count);
  if (count > 0) read(static_cast<void*>(pointers.data()));
  std::vector<std::string> texts;
  for (char* text : pointers) {
    texts.emplace_back(text == nullptr ? "" : text);
    H5free_memory(text);
  }
  return texts;
}

Shape shape_of(hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> extent(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, extent.data(), nullptr));
  return {extent.begin(), extent.end()};
}

Shape largest_shape_of(hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> largest(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, nullptr, largest.data()));
  for (hsize_t& length : largest) length = std::min<hsize_t>(length, no_index);
  return {largest.begin(), largest.end()};
}

}  // namespace shardrun::h5
