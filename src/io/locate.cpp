#include "io/locate.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "io/dataset.hpp"

namespace shardrun::h5 {
namespace {

Handle open_file(const std::string& name) {
  const File file(name, O_RDONLY | O_NONBLOCK, name);
  if (!std::filesystem::is_regular_file(name)) throw bad_input("{} is not a regular file", name);
  try {
    return Handle(H5Fopen(name.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  } catch (const Failure& cause) {
    std::string magic(std::min<std::size_t>(3, std::filesystem::file_size(name)), ' ');
    file.read(magic.data(), std::ssize(magic), 0);
    if (magic == "CDF") throw bad_input("{} is netCDF-3 (classic), not HDF5; convert it with nccopy -k nc4", name);
    throw bad_input("cannot open {} as HDF5: {}", name, cause.what());
  }
}

// The stored type of the data set at `path`, if there is one.
std::optional<Handle> type_at(hid_t file, const std::string& path) {
  const hid_t dataset = H5Dopen2(file, path.c_str(), H5P_DEFAULT);
  if (dataset < 0) return {};
  return Handle(H5Dget_type(Handle(dataset)));
}

// Every numeric data set and compound member, as an INPUT spells it.
std::vector<std::string> candidates(hid_t file) {
  std::vector<std::string> paths;
  const auto collect = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type != H5L_TYPE_SOFT) static_cast<std::vector<std::string>*>(list)->push_back(fmt::format("/{}", name));
    return 0;
  };
  check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &paths));
  std::vector<std::string> found;
  for (const std::string& path : paths) {
    const auto type = type_at(file, path);
    if (!type) continue;
    if (element_of(*type, "")) found.push_back(path);
    for (const std::string& member : members_of(*type)) {
      if (H5Tget_class(*type) == H5T_COMPOUND && element_of(*type, member))
        found.push_back(fmt::format("{}#{}", path, member));
    }
  }
  return found;
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t most = 40;
  if (names.empty()) return "none";
  const auto shown = fmt::to_string(fmt::join(names.begin(), names.begin() + std::min(most, std::ssize(names)), ", "));
  return std::ssize(names) <= most ? shown : fmt::format("{} and {} more", shown, names.size() - most);
}

Located locate_in(Located found) {
  if (found.path.empty()) {
    const auto names = candidates(found.file);
    if (names.size() != 1) {
      throw bad_input("name a data set, as in {}:/path; its numeric data sets are: {}", found.file_name, listed(names));
    }
    found.path = names.front();
  }
  auto type = type_at(found.file, found.path);
  if (const auto mark = found.path.rfind('#'); !type && mark != std::string::npos) {
    found.member = found.path.substr(mark + 1);
    found.path.resize(mark);
    type = type_at(found.file, found.path);
  }
  if (!type) {
    throw bad_input("{} has no data set {}; its numeric data sets are: {}", found.file_name, found.path,
                    listed(candidates(found.file)));
  }
  const bool compound = H5Tget_class(*type) == H5T_COMPOUND;
  if (!compound && !found.member.empty()) throw bad_input("{}: only a compound type has members", found.name());
  auto element = element_of(*type, found.member);
  if (!element && compound) {
    throw bad_input("{} needs a numeric #member; the members are: {}", found.name(), listed(members_of(*type)));
  }
  if (!element) throw bad_input("{} is not numeric", found.name());
  found.element = std::move(*element);
  return found;
}

}  // namespace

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
  for (const std::string& path : h5::candidates(h5::open_file(file))) all.push_back({path});
  return all;
}
