// The words for a value that the output's type cannot hold.
#pragma once

#include "core/error.hpp"
#include "kernels/output.hpp"

namespace shardrun::importing {

// Follows the value in a message.
inline std::string describe_refusal(Fault::Kind kind, Type type) {
  if (kind == Fault::fraction) return fmt::format("is not a whole number, so {} cannot hold it", name_of(type));
  return fmt::format("is an overflow: it does not fit {}", name_of(type));
}

}  // namespace shardrun::importing
