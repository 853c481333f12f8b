// Lays out an output file. Its data sets are contiguous, so that ranks can fill them without HDF5.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "formats/dimension.hpp"

namespace shardrun {

struct DatasetSpec {
  std::string name;
  Type type = Type::f64;
  Shape shape;
  std::optional<std::uint64_t> fill_bits;  // declared as _FillValue
  std::vector<std::string> column_names;
  bool shape_is_a_guess = false;      // until the work is done
  std::vector<Dimension> dimensions;  // one for each axis, or none
  std::string units;                  // empty if unknown
};

// Replaces the file's contents. Returns where each data set's values start. Messages call the file `name`.
std::vector<Index> lay_out(const std::filesystem::path& path, const std::string& name,
                           const std::vector<DatasetSpec>& datasets);

// A file of a few kilobytes that looks the same, though its values take no space.
void lay_out_stand_in(const std::filesystem::path& path, const std::vector<DatasetSpec>& datasets);

// All the values of a data set that was laid out as `spec`, in whole words.
std::vector<std::int64_t> read_back(const std::filesystem::path& path, const DatasetSpec& spec);

// Adds the root's attributes. An earlier release may have laid out the file, so the `datasets` also get whatever they
// lack of their shapes, units and dimensions.
void finish_layout(const std::filesystem::path& path, const std::string& name, const std::vector<DatasetSpec>& datasets,
                   const Attributes& attributes);

}  // namespace shardrun
