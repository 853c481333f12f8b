// The attributes of one HDF5 object.
#pragma once

#include "formats/attribute_reader.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace shardrun::h5 {

inline Index count_in(hid_t attribute) { return count_of(shape_of(Handle(H5Aget_space(attribute)))); }

// It borrows the identifier that it is given.
class AttributeSet final : public AttributeReader {
 public:
  AttributeSet() = default;
  explicit AttributeSet(hid_t open_object);
  // Slower, but the library does not open the object.
  AttributeSet(hid_t group, const std::string& object);

  const std::vector<std::string>& names() const override { return names_; }
  Handle open(const std::string& name) const;

  // Empty if the attribute is absent or holds no strings.
  std::vector<std::string> texts(const std::string& name) const;
  std::string text(const std::string& name) const override;
  std::optional<AttributeNumbers> numbers(const std::string& name) const override;

 private:
  hid_t location_ = H5I_INVALID_HID;
  std::string object_ = ".";
  std::vector<std::string> names_;
};

}  // namespace shardrun::h5
