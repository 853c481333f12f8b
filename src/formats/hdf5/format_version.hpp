// The version of the output format. Additions do not raise it.
#pragma once

#include "kernels/portable.hpp"

namespace shardrun {

inline constexpr Index format_version = 1;

}  // namespace shardrun
