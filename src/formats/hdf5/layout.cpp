#include "formats/hdf5/layout.hpp"

#include "core/error.hpp"
#include "formats/hdf5/attribute_writer.hpp"
#include "formats/hdf5/chunk_address.hpp"
#include "formats/hdf5/dimension_scales.hpp"
#include "formats/hdf5/open_file.hpp"

namespace shardrun {
namespace {

using h5::check;
using h5::Handle;

// Runs `edit` on the file that `open` gives, and flushes it, because closing a Handle reports nothing.
template <class Open, class Edit>
void edit_file(const std::string& name, Open open, Edit edit) {
  auto held = h5::lock();
  try {
    const Handle access(H5Pcopy(h5::input_access()));  // which takes no locks
    // The 1.8 format allows attributes of any size, and large data starts on a page.
    check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
    check(H5Pset_alignment(access, 1 << 16, 4096));
    const Handle file(open(access));
    edit(held, file);
    check(H5Fflush(file, H5F_SCOPE_LOCAL));
  } catch (const Failure& cause) {
    throw failure("cannot write {}: {}", name, cause.what());
  }
}

Handle create_dataset(hid_t file, const DatasetSpec& spec, bool allocates) {
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_alloc_time(creation, allocates ? H5D_ALLOC_TIME_EARLY : H5D_ALLOC_TIME_LATE));
  check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
  check(H5Pset_obj_track_times(creation, false));
  const Handle type = h5::native_type(spec.type);
  Handle dataset(
      H5Dcreate2(file, spec.name.c_str(), type, h5::make_space(spec.shape), H5P_DEFAULT, creation, H5P_DEFAULT));
  if (spec.fill_bits) h5::write_attribute(dataset, "_FillValue", type, {}, &*spec.fill_bits);
  if (!spec.column_names.empty()) h5::write_attribute(dataset, "column_names", spec.column_names);
  if (!spec.units.empty()) h5::write_cf_attribute(dataset, "units", spec.units);
  return dataset;
}

std::vector<Index> create_file(const std::filesystem::path& path, const std::string& name,
                               const std::vector<DatasetSpec>& datasets, bool allocates) {
  std::vector<Index> offsets;
  const auto create = [&](hid_t access) {
    const Handle creation(H5Pcreate(H5P_FILE_CREATE));
    // netCDF adds only to a file that keeps the order of creation.
    if (h5::has_named_axes(datasets)) {
      check(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
      check(H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    }
    return H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access);
  };
  edit_file(name, create, [&](h5::Lock& held, hid_t file) {
    for (const DatasetSpec& spec : datasets) {
      const Handle dataset = create_dataset(file, spec, allocates);
      offsets.push_back(count_of(spec.shape) == 0 || !allocates ? 0
                                                                : static_cast<Index>(check(H5Dget_offset(dataset))));
    }
    h5::write_dimensions(held, file, datasets);
  });
  return offsets;
}

// HDF5 cannot change the shape of a data set, so the values of a flat one go into another.
void reshape(hid_t file, hid_t flat, const DatasetSpec& spec) {
  check(H5Ldelete(file, spec.name.c_str(), H5P_DEFAULT));  // it lasts for as long as it is open
  const Handle shaped = create_dataset(file, spec, true);
  const Range all{0, count_of(spec.shape)};
  constexpr Index step = 1 << 17;
  std::vector<std::byte> values(step * size_of(spec.type));
  for (Index i = 0; i < all.pieces(step); ++i) {
    const Range piece = all.piece(i, step);
    const Handle space(H5Dget_space(flat));
    h5::select_box(space, {piece.begin}, {piece.size()});
    check(H5Dread(flat, h5::native_type(spec.type), h5::make_space({piece.size()}), space, H5P_DEFAULT, values.data()));
    h5::write_values(shaped, spec.shape, piece, spec.type, values.data());
  }
}

void bring_up_to_date(hid_t file, const DatasetSpec& spec) {
  const Handle dataset(H5Dopen2(file, spec.name.c_str(), H5P_DEFAULT));
  if (h5::shape_of(Handle(H5Dget_space(dataset))) != spec.shape) return reshape(file, dataset, spec);
  if (!spec.units.empty() && check(H5Aexists(dataset, "units")) == 0)
    h5::write_cf_attribute(dataset, "units", spec.units);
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

void finish_layout(const std::filesystem::path& path, const std::string& name, const std::vector<DatasetSpec>& datasets,
                   const Attributes& attributes) {
  const auto open = [&](hid_t access) { return H5Fopen(path.c_str(), H5F_ACC_RDWR, access); };
  edit_file(name, open, [&](h5::Lock& held, hid_t file) {
    for (const DatasetSpec& spec : datasets) bring_up_to_date(file, spec);
    h5::write_dimensions(held, file, datasets);
    for (const auto& [key, value] : attributes) h5::write_attribute(file, key, value);
  });
}

}  // namespace shardrun
