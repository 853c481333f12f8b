#include "formats/hdf5/attributes.hpp"

#include "formats/hdf5/attribute_set.hpp"
#include "formats/hdf5/open_file.hpp"

namespace shardrun {
namespace {

using h5::check;
using h5::Handle;

std::optional<Attribute> read_attribute(hid_t attribute) {
  const Handle type(H5Aget_type(attribute));
  const Shape shape = h5::shape_of(Handle(H5Aget_space(attribute)));
  const auto shaped = [&](auto values) { return shape.empty() ? Attribute(values.front()) : Attribute(values); };
  if (H5Tis_variable_str(type) > 0) return shaped(h5::read_texts(attribute, type, count_of(shape)));
  if (H5Tget_class(type) != H5T_INTEGER) return {};
  std::vector<Index> numbers(count_of(shape));
  if (!numbers.empty()) check(H5Aread(attribute, H5T_NATIVE_INT64, numbers.data()));
  return shaped(numbers);
}

}  // namespace

Attributes read_attributes(const std::string& file) {
  const auto held = h5::lock();
  return naming_failures(file, [&] {
    const h5::OpenFile opened(file);
    const h5::AttributeSet root(opened.id());
    Attributes attributes;
    for (const std::string& name : root.names()) {
      if (auto value = read_attribute(root.open(name))) attributes.emplace(name, std::move(*value));
    }
    return attributes;
  });
}

}  // namespace shardrun
