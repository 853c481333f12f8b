// A folder in a Zarr store, which is an array or a group.
#pragma once

#include "formats/zarr/attributes.hpp"
#include "formats/zarr/metadata.hpp"
#include "storage/input_file.hpp"

namespace shardrun::zarr {

// Consolidated metadata is never used: it only repeats what each node's own files say, and may be out of date.
class Node {
 public:
  // A folder without metadata counts as a group, since tensorstore writes none for groups.
  explicit Node(const std::filesystem::path& folder);

  static bool has_metadata(const std::filesystem::path& folder);

  // Those that were read.
  const std::vector<InputFile>& files() const { return files_; }
  // Nothing for a group.
  const std::optional<ArrayMetadata>& array() const { return array_; }
  const JsonAttributes& attributes() const { return *attributes_; }
  // One for each axis, which is empty where the store gives none.
  const std::vector<std::string>& dimension_names() const { return dimension_names_; }

 private:
  json read(const std::filesystem::path& file);

  std::vector<InputFile> files_;
  std::optional<ArrayMetadata> array_;
  std::optional<JsonAttributes> attributes_;
  std::vector<std::string> dimension_names_;
};

}  // namespace shardrun::zarr
