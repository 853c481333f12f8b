#include "io/locate.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "io/chunk_address.hpp"
#include "io/dataset.hpp"
#include "io/file_names.hpp"
#include "io/links.hpp"
#include "io/storage.hpp"

namespace shardrun::h5 {
namespace {

// netCDF stores a dimension that has no coordinates as a data set that is never written.
bool is_bare_dimension(hid_t dataset) {
  if (H5Aexists(dataset, "NAME") <= 0) return false;
  const Handle attribute(H5Aopen(dataset, "NAME", H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING || !has_fixed_size(type) || !shape_of(Handle(H5Aget_space(attribute))).empty())
    return false;
  std::string name(H5Tget_size(type), ' ');
  check(H5Aread(attribute, type, name.data()));
  return name.starts_with("This is a netCDF dimension but not a netCDF variable");
}

// PyTables, and so pandas, keeps the indexes of a table NAME in a group _i_NAME beside it.
bool is_table_index(hid_t file, const std::string& path) {
  const std::size_t mark = path.find("/_i_");
  const std::size_t end = mark == std::string::npos ? mark : path.find('/', mark + 1);
  if (end == std::string::npos) return false;
  return H5Lexists(file, (path.substr(0, mark + 1) + path.substr(mark + 4, end - mark - 4)).c_str(), H5P_DEFAULT) > 0;
}

// Calls visit(path as an INPUT spells it, data set) for every numeric data set and compound member. Returns why the
// first broken link or damaged data set cannot be opened, if there is one.
template <class Visit>
std::string for_each_candidate(hid_t file, Visit visit) {
  std::vector<std::string> paths;
  const auto collect = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type != H5L_TYPE_SOFT) static_cast<std::vector<std::string>*>(list)->push_back(fmt::format("/{}", name));
    return 0;
  };
  check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &paths));
  std::string broken;
  for (const std::string& path : paths) {
    if (is_table_index(file, path)) continue;
    try {
      const Handle dataset = open_dataset(file, path);
      if (is_bare_dimension(dataset)) continue;
      const Handle type(H5Dget_type(dataset));
      if (element_of(type, "")) visit(path, dataset);
      for (const std::string& member : members_of(type)) {
        if (H5Tget_class(type) == H5T_COMPOUND && element_of(type, member))
          visit(fmt::format("{}#{}", path, member), dataset);
      }
    } catch (const BrokenLink& cause) {
      if (broken.empty()) broken = fmt::format("{}: {}", path, cause.what());
    } catch (const Failure& cause) {
      const hid_t other = H5Oopen(file, path.c_str(), H5P_DEFAULT);
      const bool is_no_data_set = other >= 0 && H5Iget_type(Handle(other)) != H5I_DATASET;
      if (!is_no_data_set && broken.empty()) broken = fmt::format("{}: {}", path, cause.what());
    }
  }
  return broken;
}

// With `must_be_all`, what cannot be opened is an error, because it may be the one that was meant.
std::vector<std::string> candidates(hid_t file, bool must_be_all = false) {
  std::vector<std::string> found;
  const std::string broken = for_each_candidate(file, [&](const std::string& path, hid_t) { found.push_back(path); });
  if (found.size() <= (must_be_all ? 1U : 0U) && !broken.empty()) throw BrokenLink(broken);
  return found;
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t most = 40;
  if (names.empty()) return "none";
  const auto shown = fmt::to_string(fmt::join(names.begin(), names.begin() + std::min(most, std::ssize(names)), ", "));
  return std::ssize(names) <= most ? shown : fmt::format("{} and {} more", shown, names.size() - most);
}

// A # may also be part of the data set's name.
void open_path(Located& found) {
  try {
    found.dataset = open_dataset(found.file, found.path);
  } catch (const BrokenLink& cause) {
    throw bad_input("cannot read {}: {}", found.name(), cause.what());
  } catch (const Failure& cause) {
    if (const auto mark = found.path.rfind('#'); found.member.empty() && mark != std::string::npos) {
      found.member = found.path.substr(mark + 1);
      found.path.resize(mark);
      return open_path(found);
    }
    const bool is_there = H5Lexists(found.file, found.path.c_str(), H5P_DEFAULT) > 0;
    throw bad_input("{} has no data set {}{}; its numeric data sets are: {}", found.file_name, found.path,
                    is_there ? fmt::format(" ({})", cause.what()) : "", listed(candidates(found.file)));
  }
}

Located locate_in(Located found) {
  if (found.path.empty()) {
    const auto names = candidates(found.file, true);
    if (names.size() != 1) {
      throw bad_input("name a data set, as in {}, or several to put them side by side; its numeric data sets are: {}",
                      shell_word(found.file_name + ":" + (names.empty() ? "/path" : names.back())), listed(names));
    }
    found.path = names.front();
  }
  open_path(found);
  if (is_bare_dimension(found.dataset)) {
    throw bad_input("{} is a netCDF dimension with no values; the numeric data sets are: {}", found.name(),
                    listed(candidates(found.file)));
  }
  const Handle type(H5Dget_type(found.dataset));
  const bool compound = H5Tget_class(type) == H5T_COMPOUND;
  if (!compound && !found.member.empty()) throw bad_input("{}: only a compound type has members", found.name());
  auto element = element_of(type, found.member);
  if (!element && compound) {
    throw bad_input("{} needs a numeric #member; the members are: {}", found.name(), listed(members_of(type)));
  }
  if (!element) throw bad_input("{} is not numeric", found.name());
  found.element = std::move(*element);
  return found;
}

Listed describe(const std::string& path, hid_t dataset) {
  constexpr std::array layouts{"contiguous", "compact", "chunked", "virtual", "external"};
  const Handle creation(H5Dget_create_plist(dataset));
  const StorageKind kind = storage_kind(creation);
  Listed entry{.path = path, .layout = layouts.at(static_cast<std::size_t>(kind))};
  if (kind != StorageKind::chunked) return entry;
  const Chunking chunks = chunking_of(dataset, creation);
  entry.chunk_shape = chunks.grid.shape;
  for (const Filter& filter : chunks.filters) entry.filters.push_back(filter.name);
  return entry;
}

}  // namespace

Handle open_file(const std::string& name) {
  const File file(name, O_RDONLY | O_NONBLOCK, name);
  if (!std::filesystem::is_regular_file(name)) throw bad_input("{} is not a regular file", name);
  try {
    return Handle(H5Fopen(name.c_str(), H5F_ACC_RDONLY, input_access()));
  } catch (const Failure& cause) {
    std::string magic(std::min<std::size_t>(3, std::filesystem::file_size(name)), ' ');
    file.read(magic.data(), std::ssize(magic), 0);
    if (magic == "CDF") throw bad_input("{} is netCDF-3 (classic), not HDF5; convert it with nccopy -k nc4", name);
    throw bad_input("cannot open {} as HDF5: {}", name, cause.what());
  }
}

Located locate(const std::string& file_name, const std::string& path) {
  try {
    return locate_in({.file_name = file_name, .path = path, .file = open_file(file_name)});
  } catch (const Failure& cause) {
    throw bad_input("cannot read {}: {}", file_name, cause.what());
  }
}

}  // namespace shardrun::h5

std::vector<shardrun::Listed> shardrun::list_datasets(const std::string& file) {
  const auto held = h5::lock();
  std::vector<Listed> all;
  try {
    h5::for_each_candidate(h5::open_file(file),
                           [&](const std::string& path, hid_t dataset) { all.push_back(h5::describe(path, dataset)); });
  } catch (const h5::Failure& cause) {
    throw bad_input("cannot read {}: {}", file, cause.what());
  }
  return all;
}
