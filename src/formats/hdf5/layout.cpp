#include "formats/hdf5/layout.hpp"

#include "core/error.hpp"
#include "formats/hdf5/chunk_address.hpp"
#include "formats/hdf5/open_file.hpp"

namespace shardrun {
namespace {

using h5::check;
using h5::Handle;

void write_attribute(hid_t owner, const std::string& name, hid_t type, const Shape& shape, const void* data) {
  const Handle attribute(H5Acreate2(owner, name.c_str(), type, h5::make_space(shape), H5P_DEFAULT, H5P_DEFAULT));
  if (count_of(shape) > 0) check(H5Awrite(attribute, type, data));
}

struct AttributeWriter {
  hid_t owner;
  const std::string& name;

  void operator()(Index value) const { write_attribute(owner, name, H5T_NATIVE_INT64, {}, &value); }
  void operator()(const std::vector<Index>& values) const {
    write_attribute(owner, name, H5T_NATIVE_INT64, {std::ssize(values)}, values.data());
  }
  void operator()(const std::string& text) const { write_texts({text}, {}); }
  void operator()(const std::vector<std::string>& texts) const { write_texts(texts, {std::ssize(texts)}); }

  void write_texts(const std::vector<std::string>& texts, const Shape& shape) const {
    const Handle type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, H5T_VARIABLE));
    check(H5Tset_cset(type, H5T_CSET_UTF8));
    std::vector<const char*> pointers(texts.size());
    std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
    write_attribute(owner, name, type, shape, static_cast<const void*>(pointers.data()));
  }
};

// Runs `edit` on the file that `open` gives, and flushes it, because closing a Handle reports nothing.
template <class Open, class Edit>
void edit_file(const std::string& name, Open open, Edit edit) {
  const auto held = h5::lock();
  try {
    const Handle access(H5Pcopy(h5::input_access()));  // which takes no locks
    // The 1.8 format allows attributes of any size, and large data starts on a page.
    check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
    check(H5Pset_alignment(access, 1 << 16, 4096));
    const Handle file(open(access));
    edit(file);
    check(H5Fflush(file, H5F_SCOPE_LOCAL));
  } catch (const Failure& cause) {
    throw failure("cannot write {}: {}", name, cause.what());
  }
}

std::vector<Index> create_file(const std::filesystem::path& path, const std::string& name,
                               const std::vector<DatasetSpec>& datasets, bool allocates) {
  std::vector<Index> offsets;
  const auto create = [&](hid_t access) { return H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access); };
  edit_file(name, create, [&](hid_t file) {
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    check(H5Pset_alloc_time(creation, allocates ? H5D_ALLOC_TIME_EARLY : H5D_ALLOC_TIME_LATE));
    check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    check(H5Pset_obj_track_times(creation, false));
    for (const DatasetSpec& spec : datasets) {
      const Handle type = h5::native_type(spec.type);
      const Handle dataset(
          H5Dcreate2(file, spec.name.c_str(), type, h5::make_space(spec.shape), H5P_DEFAULT, creation, H5P_DEFAULT));
      if (spec.fill_bits) write_attribute(dataset, "_FillValue", type, {}, &*spec.fill_bits);
      if (!spec.column_names.empty()) AttributeWriter{dataset, "column_names"}(spec.column_names);
      offsets.push_back(count_of(spec.shape) == 0 || !allocates ? 0
                                                                : static_cast<Index>(check(H5Dget_offset(dataset))));
    }
  });
  return offsets;
}

}  // namespace

std::vector<Index> lay_out(const std::filesystem::path& path, const std::string& name,
                           const std::vector<DatasetSpec>& datasets) {
  return create_file(path, name, datasets, true);
}

void lay_out_stand_in(const std::filesystem::path& path, const std::vector<DatasetSpec>& datasets) {
  create_file(path, path, datasets, false);
}

std::vector<std::int64_t> read_back(const std::filesystem::path& path, const DatasetSpec& spec) {
  const auto held = h5::lock();
  return naming_failures(path, [&] {
    const h5::OpenFile file(path);
    const Handle dataset(H5Dopen2(file.id(), spec.name.c_str(), H5P_DEFAULT));
    std::vector<std::int64_t> words(ceil_div(count_of(spec.shape) * size_of(spec.type), 8));
    // HDF5 refuses a data set whose size is not that of the memory space.
    check(H5Dread(dataset, h5::native_type(spec.type), h5::make_space(spec.shape), H5S_ALL, H5P_DEFAULT, words.data()));
    return words;
  });
}

void add_attributes(const std::filesystem::path& path, const std::string& name, const Attributes& attributes) {
  const auto open = [&](hid_t access) { return H5Fopen(path.c_str(), H5F_ACC_RDWR, access); };
  edit_file(name, open, [&](hid_t file) {
    for (const auto& [key, value] : attributes) std::visit(AttributeWriter{file, key}, value);
  });
}

}  // namespace shardrun
