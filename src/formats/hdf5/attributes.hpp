// The attributes with which an output describes itself.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun {

using Attribute = std::variant<Index, std::string, std::vector<Index>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute>;

// Those of the root group that hold text or whole numbers.
Attributes read_attributes(const std::string& file);

// Empty unless there is such an attribute, of that kind.
template <class Value>
Value attribute_or_empty(const Attributes& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  const Value* value = found == attributes.end() ? nullptr : std::get_if<Value>(&found->second);
  return value == nullptr ? Value{} : *value;
}

}  // namespace shardrun
