// The attributes of one object in a file of any format, read as numbers or text whatever type their writer chose.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "kernels/types.hpp"

namespace shardrun {

struct AttributeNumbers {
  std::vector<long double> values;   // a long double holds every 64-bit integer
  std::optional<Type> type;          // nothing if they are written as text
  bool is_spelled_as_float = false;  // text such as "100.0" or "1e2"
  bool is_enum = false;              // as h5py stores True and False
};

class AttributeReader {
 public:
  virtual const std::vector<std::string>& names() const = 0;
  bool has(const std::string& name) const { return std::ranges::find(names(), name) != names().end(); }

  // Empty unless it is one string.
  virtual std::string text(const std::string& name) const = 0;
  // No values if it is absent or empty, and nothing if it holds anything but numbers or text that spells them.
  virtual std::optional<AttributeNumbers> numbers(const std::string& name) const = 0;

 protected:
  ~AttributeReader() = default;
};

// Takes lists, and the suffixes for types that netCDF's text form has, as in "-999.f, 1e20f" or "[-32767s]".
// False if the text holds anything else.
bool append_numbers(std::string_view text, AttributeNumbers& numbers);

}  // namespace shardrun
