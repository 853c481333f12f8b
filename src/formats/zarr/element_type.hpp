// Zarr's data types and fill values.
#pragma once

#include "formats/zarr/json_text.hpp"
#include "kernels/types.hpp"

namespace shardrun::zarr {

struct ElementType {
  std::string name;
  std::optional<Type> type;  // nothing unless it can be read
  bool is_numeric = false;
  bool is_boolean = false;
  Index characters = 0;                          // of a text of fixed length, in UTF-32
  std::endian byte_order = std::endian::little;  // Zarr 3 leaves it to a codec

  // From a name of Zarr 3 such as "float32", or one of NumPy such as "<f4".
  static ElementType of(const json& name);
};

// One element in this machine's byte order. Throws a Failure if the type cannot hold the value.
std::vector<std::byte> fill_element(const json& value, Type type);

}  // namespace shardrun::zarr
