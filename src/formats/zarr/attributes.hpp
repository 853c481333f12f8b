// The attributes of a Zarr array or group.
#pragma once

#include "formats/attribute_reader.hpp"
#include "formats/zarr/json_text.hpp"

namespace shardrun::zarr {

class JsonAttributes final : public AttributeReader {
 public:
  // Anything but an object counts as no attributes.
  explicit JsonAttributes(json object);

  const std::vector<std::string>& names() const override { return names_; }
  std::string text(const std::string& name) const override;
  std::optional<AttributeNumbers> numbers(const std::string& name) const override;

 private:
  json object_;
  std::vector<std::string> names_;
};

}  // namespace shardrun::zarr
