#include "formats/zarr/node.hpp"

#include "storage/failure.hpp"

namespace shardrun::zarr {
namespace {

// A link that leads nowhere counts, so that opening it says what is wrong.
bool has_entry(const std::filesystem::path& path) {
  std::error_code absent;
  return exists(symlink_status(path, absent));
}

template <class Action>
auto naming_damage(const std::string& file, Action action) {
  try {
    return action();
  } catch (const Failure& cause) {
    throw bad_input("{} is damaged Zarr metadata: {}", file, cause.what());
  }
}

}  // namespace

bool Node::has_metadata(const std::filesystem::path& folder) {
  return has_entry(folder / "zarr.json") || has_entry(folder / ".zarray") || has_entry(folder / ".zgroup");
}

// Null if there is no such file.
json Node::read(const std::filesystem::path& file) {
  constexpr Index most_bytes = Index{256} << 20;
  if (!has_entry(file)) return {};
  const auto opened = open_regular_file(file);
  const Index bytes = files_.emplace_back(InputFile::of(file, *opened)).bytes;
  return naming_damage(file, [&] {
    if (bytes > most_bytes) throw Failure(fmt::format("it has {} bytes", bytes));
    std::string text(bytes, '\0');
    opened->read(text.data(), bytes, 0);
    return parse_object(text);
  });
}

Node::Node(const std::filesystem::path& folder) {
  json document = read(folder / "zarr.json");
  const bool is_version_3 = !document.is_null();
  if (!is_version_3) document = read(folder / ".zarray");
  if (!document.is_null() && document.value("node_type", json()) != "group")
    array_ = naming_damage(files_.back().name, [&] { return ArrayMetadata::parse(document); });
  json attributes = is_version_3 ? std::move(document["attributes"]) : read(folder / ".zattrs");

  if (array_) {
    // xarray marks what it writes in Zarr 2 by this attribute, and keeps _FillValue as the fill value there.
    const bool is_from_xarray = !is_version_3 && attributes.contains("_ARRAY_DIMENSIONS");
    if (is_from_xarray && !document["fill_value"].is_null()) attributes["_FillValue"] = document["fill_value"];
    for (const json& name : is_from_xarray ? attributes["_ARRAY_DIMENSIONS"] : document["dimension_names"])
      dimension_names_.push_back(name.is_string() ? name.get<std::string>() : "");
    dimension_names_.resize(array_->shape.size());
  }
  attributes_.emplace(std::move(attributes));
}

}  // namespace shardrun::zarr
