// Lays out an output file. Its data sets are contiguous, so that ranks can fill them without HDF5.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>

#include "base/region.hpp"
#include "kernels/types.hpp"

namespace shardrun {

struct DatasetSpec {
  std::string name;
  Type type = Type::f64;
  Shape shape;
  std::optional<std::uint64_t> fill_bits;  // declared as _FillValue
  std::vector<std::string> column_names;
};

struct Attribute {
  std::string name;
  std::variant<Index, double, std::string, std::vector<Index>, std::vector<std::string>> value;
};

// Replaces the file's contents. Returns where each data set's values start. Messages call the file `name`.
std::vector<Index> lay_out(const std::filesystem::path& path, const std::string& name,
                           const std::vector<DatasetSpec>& datasets);

void add_attributes(const std::filesystem::path& path, const std::string& name,
                    const std::vector<Attribute>& attributes);

}  // namespace shardrun
