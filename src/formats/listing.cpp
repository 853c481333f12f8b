#include "formats/listing.hpp"

#include <fmt/ranges.h>

#include "core/printable.hpp"
#include "formats/hdf5/candidates.hpp"
#include "formats/hdf5/storage.hpp"
#include "formats/plain/formats.hpp"

namespace shardrun {
namespace {

using namespace h5;

Listed describe(const std::string& path, const DataObject& object) {
  if (object.virtual_header) return {.path = path, .layout = "virtual"};
  constexpr std::array layouts{"contiguous", "compact", "chunked", "external"};
  const hid_t dataset = object.dataset;
  const Handle creation(H5Dget_create_plist(dataset));
  const StorageKind kind = storage_kind(creation);
  Listed entry{.path = path, .layout = layouts.at(static_cast<std::size_t>(kind))};
  if (kind != StorageKind::chunked) return entry;
  const Chunking chunks = chunking_of(dataset, creation);
  entry.chunk_shape = chunks.grid.shape;
  for (const ChunkFilter& filter : chunks.filters) entry.filters.push_back(filter.name);
  return entry;
}

}  // namespace

std::vector<Listed> list_datasets(const std::string& file) {
  std::vector<Listed> all;
  const auto opened = open_regular_file(file);
  if (const auto read_header = plain::header_reader_for(*opened)) {
    for (const plain::Variable& variable : read_header(*opened)) {
      if (variable.is_numeric) all.push_back({.path = variable.path, .layout = variable.layout()});
    }
    return all;
  }
  const auto held = lock();
  naming_failures(file, [&] {
    const auto add = [&](const std::string& path, const DataObject& object) { all.push_back(describe(path, object)); };
    for (const Unreadable& other : for_each_candidate(Place::root_of(file), add)) {
      if (!other.is_broken_link) all.push_back({.path = other.path});
    }
  });
  return all;
}

std::string name_list(std::vector<std::string> names) {
  constexpr std::size_t most = 40;
  if (names.empty()) return "none";
  const std::size_t others = names.size() - std::min(most, names.size());
  names.resize(names.size() - others);
  for (std::string& name : names) name = printable_line(name);
  return fmt::format("{}{}", fmt::join(names, ", "), others == 0 ? "" : fmt::format(" and {} more", others));
}

}  // namespace shardrun
