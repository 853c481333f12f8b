#include "formats/hdf5/dimension_scales.hpp"

#include <set>

#include "core/box.hpp"
#include "formats/hdf5/attribute_writer.hpp"

namespace shardrun::h5 {
namespace {

// A coordinate may be as long as the data, so it goes in pieces that stay in the cache.
constexpr Index coordinate_piece = 1 << 13;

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

using TakenNames = std::set<std::string>;

std::string take_name(const std::string& wanted, TakenNames& taken) {
  std::string name = wanted;
  for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}_{}", wanted, number);
  return name;
}

// The input's axes choose before those that are made up.
void choose_names(std::vector<Scale>& scales, TakenNames& taken) {
  Index unnamed = 0;
  for (const bool named : {true, false}) {
    for (Scale& scale : scales) {
      if (scale.is_named() != named) continue;
      const std::string& own = scale.dimension.name;
      scale.name = take_name(own.empty() ? fmt::format("phony_dim_{}", unnamed++) : netcdf_name_of(own), taken);
    }
  }
}

Handle create_variable(hid_t file, const std::string& name, hid_t type, const Shape& shape) {
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_obj_track_times(creation, false));
  return Handle(H5Dcreate2(file, name.c_str(), type, make_space(shape), H5P_DEFAULT, creation, H5P_DEFAULT));
}

// Gives nothing, and leaves nothing, unless the coordinate has all its values. Files that are joined may differ in its
// type, and the writing starts again when a piece needs a wider one.
std::optional<Handle> write_coordinate(Lock& held, hid_t file, const std::string& name, const Shape& shape,
                                       const Dimension::Reader& read, std::optional<Type> least_type = {}) {
  const Range all{0, count_of(shape)};
  const auto piece = [&](Index i) { return held.released_for([&] { return read(all.piece(i, coordinate_piece)); }); };
  const auto first = piece(0);
  if (!first) return {};
  const Type type = least_type.value_or(first->type);
  Handle dataset = create_variable(file, name, native_type(type), shape);
  for (Index i = 0; i < all.pieces(coordinate_piece); ++i) {
    const auto next = i == 0 ? first : piece(i);
    const bool continues = next && next->attributes == first->attributes;
    if (continues && promote(type, next->type) == type) {
      write_values(dataset, shape, all.piece(i, coordinate_piece), next->type, next->bytes.data());
      continue;
    }
    dataset = {};
    check(H5Ldelete(file, name.c_str(), H5P_DEFAULT));
    return continues ? write_coordinate(held, file, name, shape, read, promote(type, next->type)) : std::nullopt;
  }
  for (const auto& [key, value] : first->attributes) write_cf_attribute(dataset, key, value);
  return dataset;
}

std::optional<Handle> write_labels(Lock& held, hid_t file, const Scale& scale) {
  const std::vector<std::string> labels = held.released_for(scale.dimension.labels);
  if (labels.empty() || std::ssize(labels) != scale.length) return {};
  Handle dataset = create_variable(file, scale.name, text_type(), {scale.length});
  check(H5Dwrite(dataset, text_type(), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                 static_cast<const void*>(pointers_to(labels).data())));
  return dataset;
}

void write_scale(Lock& held, hid_t file, const Scale& scale) {
  auto values = write_coordinate(held, file, scale.name, {scale.length}, scale.dimension.coordinate);
  if (!values) values = write_labels(held, file, scale);
  const bool is_bare = !values;
  const Handle dataset =
      is_bare ? create_variable(file, scale.name, H5T_NATIVE_FLOAT, {scale.length}) : std::move(*values);
  write_cf_attribute(dataset, "CLASS", "DIMENSION_SCALE");
  write_cf_attribute(
      dataset, "NAME",
      is_bare ? fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", scale.length) : scale.name);
  const Handle user(H5Tcreate(H5T_COMPOUND, sizeof(ScaleUser)));
  check(H5Tinsert(user, "dataset", offsetof(ScaleUser, dataset), H5T_STD_REF_OBJ));
  check(H5Tinsert(user, "dimension", offsetof(ScaleUser, axis), H5T_NATIVE_INT));
  write_attribute(dataset, "REFERENCE_LIST", user, {std::ssize(scale.users)}, scale.users.data());
}

// The auxiliary coordinate as a data set beside a result, if that has all its axes.
std::optional<DatasetSpec> beside(const DatasetSpec& result, const Dimension::Auxiliary& auxiliary) {
  const auto axes = auxiliary.axes_among(result.dimensions);
  if (!axes) return {};
  DatasetSpec spec;
  for (const std::size_t axis : *axes) {
    spec.dimensions.push_back(result.dimensions[axis]);
    spec.shape.push_back(result.shape[axis]);
  }
  return spec;
}

// Writes each once, and names them in the results' attribute `coordinates`. Returns the data sets that they became.
std::vector<DatasetSpec> write_auxiliaries(Lock& held, hid_t file, const std::vector<DatasetSpec>& results,
                                           TakenNames& taken) {
  std::vector<DatasetSpec> written;
  std::map<std::string, std::string> names;  // in the file, by those in the input
  for (const DatasetSpec& result : results) {
    std::string listed;
    for (const Dimension& dimension : result.dimensions) {
      for (const Dimension::Auxiliary& auxiliary : held.released_for(dimension.auxiliaries)) {
        auto spec = beside(result, auxiliary);
        if (!spec) continue;
        if (!names.contains(auxiliary.name)) {
          spec->name = take_name(netcdf_name_of(auxiliary.name), taken);
          if (!write_coordinate(held, file, spec->name, spec->shape, auxiliary.values)) continue;
          names[auxiliary.name] = spec->name;
          written.push_back(std::move(*spec));
        }
        listed += (listed.empty() ? "" : " ") + names.at(auxiliary.name);
      }
    }
    if (!listed.empty())
      write_cf_attribute(Handle(H5Dopen2(file, result.name.c_str(), H5P_DEFAULT)), "coordinates", listed);
  }
  return written;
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

void write_values(hid_t dataset, const Shape& shape, Range elements, Type type, const std::byte* values) {
  for_each_box(std::span(shape), elements, [&](const Box& box, Index offset) {
    const Handle space(H5Dget_space(dataset));
    select_box(space, box.start, box.count);
    check(H5Dwrite(dataset, native_type(type), make_space(box.count), space, H5P_DEFAULT,
                   values + offset * size_of(type)));
  });
}

bool has_named_axes(const std::vector<DatasetSpec>& datasets) {
  return std::ranges::any_of(datasets, [](const DatasetSpec& spec) {
    return std::ranges::any_of(spec.dimensions, [](const Dimension& one) { return Scale{one}.is_named(); });
  });
}

void write_dimensions(Lock& held, hid_t file, const std::vector<DatasetSpec>& results) {
  const auto is_attached = [&](const DatasetSpec& spec) {
    return check(H5Aexists_by_name(file, spec.name.c_str(), "DIMENSION_LIST", H5P_DEFAULT)) > 0;
  };
  if (!has_named_axes(results) || std::ranges::any_of(results, is_attached)) return;
  TakenNames taken;
  for (const DatasetSpec& spec : results) taken.insert(spec.name);
  std::vector<DatasetSpec> datasets = write_auxiliaries(held, file, results, taken);
  datasets.insert(datasets.begin(), results.begin(), results.end());
  std::vector<Scale> scales;
  std::vector<std::vector<std::size_t>> numbers(datasets.size());
  for (std::size_t i = 0; i < datasets.size(); ++i) numbers[i] = add_scales(file, datasets[i], scales);
  choose_names(scales, taken);
  for (const Scale& scale : scales) write_scale(held, file, scale);
  for (std::size_t i = 0; i < datasets.size(); ++i) attach(file, datasets[i], numbers[i], scales);
}

}  // namespace shardrun::h5
