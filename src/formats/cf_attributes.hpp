// Reads the attributes for packing and missing values: those of netCDF's CF conventions, and the spellings and types
// that other writers give them.
#pragma once

#include <span>

#include "formats/attribute_reader.hpp"
#include "formats/conventions.hpp"

namespace shardrun {

// What netCDF writes for a missing value if a variable has no _FillValue. Bytes have none to spare.
std::optional<long double> netcdf_default_fill(Type type);

// Whether the units are those that xarray gives to times or durations. It marks no other dates as missing.
bool has_units_of_time(const AttributeReader& attributes);
// In times stored as int64, pandas and xarray write the least value for "not a time".
void declare_not_a_time(Conventions& conventions);

// `groups` are the attributes of the groups around the data set, the nearest first and the file's own last.
Conventions read_cf_attributes(const std::string& dataset_name, Type stored, const AttributeReader& own,
                               std::span<const AttributeReader* const> groups, bool is_netcdf);

}  // namespace shardrun
