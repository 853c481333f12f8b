// Plain values as bytes, for other ranks and for checkpoints.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

namespace shardrun {

template <class Value>
std::string to_bytes(const Value& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(value);
  return std::move(stream).str();
}

template <class Value>
Value from_bytes(std::string bytes) {
  std::istringstream stream(std::move(bytes));
  Value value{};
  cereal::BinaryInputArchive{stream}(value);
  return value;
}

}  // namespace shardrun
