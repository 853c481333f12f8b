// netCDF-3 in its three variants: classic (CDF-1), 64-bit offsets (CDF-2) and 64-bit data (CDF-5).
#pragma once

#include "formats/plain/variable.hpp"

namespace shardrun::plain {

inline constexpr std::string_view netcdf3_magic = "CDF";

std::vector<Variable> read_netcdf3(const File& file);

}  // namespace shardrun::plain
