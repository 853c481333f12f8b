#include "formats/hdf5/labels.hpp"

#include "core/text.hpp"
#include "formats/stored_axis.hpp"

namespace shardrun::h5 {
namespace {

std::optional<Place> find_beside(Place beside, const std::string& path) {
  beside.name.clear();
  try {
    return follow(std::move(beside), path);
  } catch (const Failure&) {
    return {};
  }
}

// pandas pickles a list of names with protocol 0, in which each string is a line that starts with V.
std::vector<std::string> pickled_names(const std::string& pickle) {
  std::vector<std::string> names;
  for (const std::string& line : split(pickle, '\n')) {
    if (line.starts_with("V") || line.starts_with("aV")) names.push_back(line.substr(line.find('V') + 1));
  }
  return names;
}

std::vector<std::string> anndata_variables(const Place& matrix) {
  auto variables = find_beside(matrix, "/var");
  if (!variables || !variables->is_group()) return {};
  variables->enter();
  const std::string index = AttributeSet(variables->group()).text("_index");
  return index.empty() ? std::vector<std::string>() : texts_at(*variables, index);
}

}  // namespace

std::vector<std::string> column_names_of(const Located& located) {
  const Place& place = located.place;
  if (!located.member.empty()) return pickled_names(located.attributes.text(located.member + "_kind"));
  if (place.name.starts_with("block") && place.name.ends_with("_values"))
    return texts_at(place, place.name.substr(0, place.name.rfind('_')) + "_items");
  if (located.attributes.text("encoding-type") == "array" &&
      ((place.group_path.empty() && place.name == "X") || place.group_path == "/layers"))
    return anndata_variables(place);
  return located.attributes.texts("column_names");
}

std::vector<std::string> texts_at(const Place& beside, const std::string& path) {
  const auto place = find_beside(beside, path);
  const auto object = place ? DataObject::at(*place) : std::nullopt;
  if (!object || object->virtual_header || H5Tget_class(object->type) != H5T_STRING) return {};
  const Shape& extent = object->extent;
  if (extent.empty() || count_of(extent) == 0 || extent.front() > most_labels) return {};
  const auto read = [&](void* to) { check(H5Dread(object->dataset, object->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to)); };
  if (H5Tis_variable_str(object->type) > 0)
    return extent.size() == 1 ? read_texts(extent.front(), read) : std::vector<std::string>();
  // netCDF gives the characters an axis of their own.
  return read_padded_labels(extent.front(), Int128{columns_of(extent)} * H5Tget_size(object->type), read);
}

}  // namespace shardrun::h5
