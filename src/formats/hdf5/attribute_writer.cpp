#include "formats/hdf5/attribute_writer.hpp"

namespace shardrun::h5 {
namespace {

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
    write_attribute(owner, name, text_type(), shape, static_cast<const void*>(pointers_to(texts).data()));
  }
};

}  // namespace

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers;
}

void write_attribute(hid_t owner, const std::string& name, hid_t type, const Shape& shape, const void* data) {
  const Handle attribute(H5Acreate2(owner, name.c_str(), type, make_space(shape), H5P_DEFAULT, H5P_DEFAULT));
  if (count_of(shape) > 0) check(H5Awrite(attribute, type, data));
}

void write_attribute(hid_t owner, const std::string& name, const Attribute& value) {
  std::visit(AttributeWriter{owner, name}, value);
}

void write_cf_attribute(hid_t owner, const std::string& name, const Attribute& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return write_attribute(owner, name, value);
  const Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, text->size() + 1));
  write_attribute(owner, name, type, {}, text->c_str());
}

}  // namespace shardrun::h5
