#include "formats/hdf5/attribute_set.hpp"

#include "formats/stored_axis.hpp"

namespace shardrun::h5 {
namespace {

hsize_t count_attributes(hid_t group, const std::string& object) {
  H5O_info_t info{};
#if H5_VERSION_GE(1, 12, 0)
  check(H5Oget_info_by_name3(group, object.c_str(), &info, H5O_INFO_NUM_ATTRS, H5P_DEFAULT));
#else
  check(H5Oget_info_by_name2(group, object.c_str(), &info, H5O_INFO_NUM_ATTRS, H5P_DEFAULT));
#endif
  return info.num_attrs;
}

}  // namespace

AttributeSet::AttributeSet(hid_t open_object) : location_(open_object) {
  const auto collect = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  check(H5Aiterate2(open_object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names_));
}

AttributeSet::AttributeSet(hid_t group, const std::string& object) : location_(group), object_(object) {
  for (hsize_t i = 0, count = count_attributes(group, object); i < count; ++i) {
    const Handle attribute(
        H5Aopen_by_idx(group, object.c_str(), H5_INDEX_NAME, H5_ITER_NATIVE, i, H5P_DEFAULT, H5P_DEFAULT));
    std::string& name = names_.emplace_back(check(H5Aget_name(attribute, 0, nullptr)), '\0');
    check(H5Aget_name(attribute, name.size() + 1, name.data()));
  }
}

Handle AttributeSet::open(const std::string& name) const {
  return Handle(H5Aopen_by_name(location_, object_.c_str(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT));
}

std::vector<std::string> AttributeSet::texts(const std::string& name) const {
  if (!has(name)) return {};
  const Handle attribute = open(name);
  const Handle type(H5Aget_type(attribute));
  const Index count = count_in(attribute);
  if (H5Tget_class(type) != H5T_STRING || count == 0) return {};
  if (H5Tis_variable_str(type) > 0) return read_texts(attribute, type, count);
  return read_padded_texts(count, static_cast<Index>(H5Tget_size(type)),
                           [&](void* to) { check(H5Aread(attribute, type, to)); });
}

std::string AttributeSet::text(const std::string& name) const {
  const auto all = texts(name);
  return all.size() == 1 ? all.front() : "";
}

std::optional<AttributeNumbers> AttributeSet::numbers(const std::string& name) const {
  AttributeNumbers numbers;
  if (!has(name)) return numbers;
  const Handle attribute = open(name);
  Handle type(H5Aget_type(attribute));
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_STRING) {
    for (const std::string& text : texts(name)) {
      if (!append_numbers(text, numbers)) return {};
    }
    return numbers;
  }
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) return {};
  const Type family =
      kind == H5T_FLOAT ? float_family(type) : (H5Tget_sign(type) == H5T_SGN_NONE ? Type::u8 : Type::i8);
  numbers.type = sized(family, static_cast<Index>(H5Tget_size(type)));
  numbers.is_enum = kind == H5T_ENUM;
  numbers.values.resize(count_in(attribute));
  if (!numbers.values.empty()) check(H5Aread(attribute, H5T_NATIVE_LDOUBLE, numbers.values.data()));
  return numbers;
}

}  // namespace shardrun::h5
