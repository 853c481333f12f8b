#include "formats/hdf5/dimension_scales.hpp"

#include <set>

#include "formats/hdf5/attribute_writer.hpp"

namespace shardrun::h5 {
namespace {

// So that a coordinate of any length takes a few mebibytes of memory.
constexpr Index coordinate_piece = 1 << 16;

// An entry of a scale's REFERENCE_LIST.
struct ScaleUser {
  hobj_ref_t dataset;
  int axis;
};

struct Scale {
  Dimension dimension;
  Index length = 0;
  std::vector<ScaleUser> users;
  std::string name;  // in the file

  bool is_named() const { return !dimension.name.empty() && !dimension.is_made_up; }
};

hobj_ref_t reference_to(hid_t file, const std::string& name) {
  hobj_ref_t reference = 0;
  check(H5Rcreate(&reference, file, name.c_str(), H5R_OBJECT, -1));
  return reference;
}

// netCDF allows no slash or control character, no punctuation at the start and no space at the end.
std::string netcdf_name_of(std::string name) {
  constexpr std::size_t most_bytes = 240;
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  if (name.size() > most_bytes) {
    name.resize(most_bytes);
    while (name.size() > 1 && !is_ascii(name.back())) name.pop_back();
  }
  std::ranges::replace_if(
      name, [&](char letter) { return letter == '/' || (is_ascii(letter) && std::iscntrl(letter) != 0); }, '_');
  if (is_ascii(name.front()) && std::isalnum(name.front()) == 0) name.front() = '_';
  if (name.back() == ' ') name.back() = '_';
  return name;
}

// The results keep their names, and the input's axes come before those that are made up.
void choose_names(std::vector<Scale>& scales, const std::vector<DatasetSpec>& datasets) {
  std::set<std::string> taken;
  for (const DatasetSpec& spec : datasets) taken.insert(spec.name);
  Index unnamed = 0;
  for (const bool named : {true, false}) {
    for (Scale& scale : scales) {
      if (scale.is_named() != named) continue;
      const std::string& own = scale.dimension.name;
      const std::string wanted = own.empty() ? fmt::format("phony_dim_{}", unnamed++) : netcdf_name_of(own);
      scale.name = wanted;
      for (int number = 2; !taken.insert(scale.name).second; ++number)
        scale.name = fmt::format("{}_{}", wanted, number);
    }
  }
}

Handle create_scale(hid_t file, const Scale& scale, Type type) {
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
  check(H5Pset_obj_track_times(creation, false));
  return Handle(H5Dcreate2(file, scale.name.c_str(), native_type(type), make_space({scale.length}), H5P_DEFAULT,
                           creation, H5P_DEFAULT));
}

void write_piece(hid_t dataset, Range indices, const CoordinateValues& values) {
  if (indices.size() == 0) return;
  check(H5Dwrite(dataset, native_type(values.type), make_space({indices.size()}),
                 box_in(dataset, {{indices.begin}, {indices.size()}}), H5P_DEFAULT, values.bytes.data()));
}

// Gives nothing, and leaves nothing, unless the whole axis has a coordinate. Files that are joined may differ in its
// type, and the writing starts again when a piece needs a wider one.
std::optional<Handle> write_coordinate(hid_t file, const Scale& scale, std::optional<Type> least_type = {}) {
  const Range all{0, scale.length};
  const auto first = scale.dimension.coordinate(all.piece(0, coordinate_piece));
  if (!first) return {};
  const Type type = least_type.value_or(first->type);
  Handle dataset = create_scale(file, scale, type);
  write_piece(dataset, all.piece(0, coordinate_piece), *first);
  for (Index i = 1; i < all.pieces(coordinate_piece); ++i) {
    const auto next = scale.dimension.coordinate(all.piece(i, coordinate_piece));
    const bool continues = next && next->attributes == first->attributes;
    if (continues && promote(type, next->type) == type) {
      write_piece(dataset, all.piece(i, coordinate_piece), *next);
      continue;
    }
    dataset = {};
    check(H5Ldelete(file, scale.name.c_str(), H5P_DEFAULT));
    return continues ? write_coordinate(file, scale, promote(type, next->type)) : std::nullopt;
  }
  for (const auto& [name, value] : first->attributes) write_cf_attribute(dataset, name, value);
  return dataset;
}

void write_scale(hid_t file, const Scale& scale) {
  auto coordinate = write_coordinate(file, scale);
  const bool is_bare = !coordinate;
  const Handle dataset = is_bare ? create_scale(file, scale, Type::f32) : std::move(*coordinate);
  write_cf_attribute(dataset, "CLASS", "DIMENSION_SCALE");
  write_cf_attribute(
      dataset, "NAME",
      is_bare ? fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", scale.length) : scale.name);
  const Handle user(H5Tcreate(H5T_COMPOUND, sizeof(ScaleUser)));
  check(H5Tinsert(user, "dataset", offsetof(ScaleUser, dataset), H5T_STD_REF_OBJ));
  check(H5Tinsert(user, "dimension", offsetof(ScaleUser, axis), H5T_NATIVE_INT));
  write_attribute(dataset, "REFERENCE_LIST", user, {std::ssize(scale.users)}, scale.users.data());
}

// Returns the number of each axis's scale. No two axes of a data set share one, which xarray could not tell apart.
std::vector<std::size_t> add_scales(hid_t file, const DatasetSpec& spec, std::vector<Scale>& scales) {
  const hobj_ref_t dataset = reference_to(file, spec.name);
  std::vector<std::size_t> numbers;
  for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) {
    const Dimension wanted = axis < spec.dimensions.size() ? spec.dimensions[axis] : Dimension{};
    const auto found = std::ranges::find_if(scales, [&](const Scale& scale) {
      return scale.dimension.name == wanted.name && scale.dimension.input_axis == wanted.input_axis &&
             scale.length == spec.shape[axis] && scale.users.back().dataset != dataset;
    });
    numbers.push_back(found - scales.begin());
    if (found == scales.end()) scales.push_back({.dimension = wanted, .length = spec.shape[axis]});
    scales[numbers.back()].users.push_back({dataset, static_cast<int>(axis)});
  }
  return numbers;
}

void attach(hid_t file, const DatasetSpec& spec, const std::vector<std::size_t>& numbers,
            const std::vector<Scale>& scales) {
  if (numbers.empty()) return;
  std::vector<hobj_ref_t> references(numbers.size());
  std::vector<hvl_t> lists(numbers.size());
  for (std::size_t axis = 0; axis < numbers.size(); ++axis) {
    references[axis] = reference_to(file, scales[numbers[axis]].name);
    lists[axis] = {.len = 1, .p = &references[axis]};
  }
  write_attribute(Handle(H5Dopen2(file, spec.name.c_str(), H5P_DEFAULT)), "DIMENSION_LIST",
                  Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), {std::ssize(lists)}, lists.data());
}

}  // namespace

Handle box_in(hid_t dataset, const Box& box) {
  Handle space(H5Dget_space(dataset));
  if (box.count.empty()) return space;
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, to_sizes(box.start).data(), nullptr, to_sizes(box.count).data(),
                            nullptr));
  return space;
}

bool has_named_axes(const std::vector<DatasetSpec>& datasets) {
  return std::ranges::any_of(datasets, [](const DatasetSpec& spec) {
    return std::ranges::any_of(spec.dimensions, [](const Dimension& one) { return Scale{one}.is_named(); });
  });
}

void write_dimensions(hid_t file, const std::vector<DatasetSpec>& datasets) {
  const auto is_attached = [&](const DatasetSpec& spec) {
    return check(H5Aexists_by_name(file, spec.name.c_str(), "DIMENSION_LIST", H5P_DEFAULT)) > 0;
  };
  if (!has_named_axes(datasets) || std::ranges::any_of(datasets, is_attached)) return;
  std::vector<Scale> scales;
  std::vector<std::vector<std::size_t>> numbers(datasets.size());
  for (std::size_t i = 0; i < datasets.size(); ++i) numbers[i] = add_scales(file, datasets[i], scales);
  choose_names(scales, datasets);
  for (const Scale& scale : scales) write_scale(file, scale);
  for (std::size_t i = 0; i < datasets.size(); ++i) attach(file, datasets[i], numbers[i], scales);
}

}  // namespace shardrun::h5
