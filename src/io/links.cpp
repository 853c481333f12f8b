#include "io/links.hpp"

#include <fmt/format.h>

#include <ranges>

namespace shardrun::h5 {
namespace {

namespace fs = std::filesystem;

// Otherwise the library looks for raw storage in the working folder. It is set before any thread starts.
[[maybe_unused]] const int raw_files_lie_beside = setenv("HDF5_EXTFILE_PREFIX", "${ORIGIN}", 0);

fs::path expand_origin(std::string_view prefix, const fs::path& holder) {
  constexpr std::string_view origin = "${ORIGIN}";
  if (!prefix.starts_with(origin)) return prefix;
  return (holder.parent_path() / "").concat(holder.has_parent_path() ? "" : "./").concat(prefix.substr(origin.size()));
}

struct Link {
  std::string holder;
  std::string file;
  std::string path;
};

// The last external link that the library follows on its way to `path`.
std::optional<Link> last_link(hid_t file, const std::string& path) {
  std::optional<Link> last;
  const auto note = [](const char* holder, const char*, const char* target_file, const char* target_path, unsigned*,
                       hid_t, void* link) -> herr_t {
    *static_cast<std::optional<Link>*>(link) = Link{holder, target_file, target_path};
    return 0;
  };
  const Handle access(H5Pcreate(H5P_LINK_ACCESS));
  check(H5Pset_elink_cb(access, note, &last));
  if (const hid_t object = H5Oopen(file, path.c_str(), access); object >= 0) H5Oclose(object);
  return last;
}

void check_link(const Link& link) {
  const auto found = find_linked_file(link.file, link.holder, "HDF5_EXT_PREFIX");
  if (!found) throw BrokenLink(fmt::format("its link target {} is absent", link.file));
  try {
    const Handle target(
        H5Oopen(Handle(H5Fopen(found->c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)), link.path.c_str(), H5P_DEFAULT));
  } catch (const Failure& cause) {
    throw BrokenLink(fmt::format("its link target {}:{} cannot be opened: {}", link.file, link.path, cause.what()));
  }
}

}  // namespace

Handle open_dataset(hid_t file, const std::string& path) {
  try {
    return Handle(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
  } catch (const Failure&) {
    if (const auto link = last_link(file, path)) check_link(*link);
    throw;
  }
}

std::optional<fs::path> find_linked_file(const fs::path& name, const fs::path& holder, const char* variable) {
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  if (const char* prefixes = std::getenv(variable)) {
    for (const auto prefix : std::views::split(std::string_view(prefixes), ':'))
      places.push_back(expand_origin({prefix.begin(), prefix.end()}, holder) / relative);
  }
  std::error_code ignored;
  places.insert(places.end(), {holder.parent_path() / relative, relative,
                               fs::weakly_canonical(holder, ignored).parent_path() / relative});
  const auto found = std::ranges::find_if(places, [&](const fs::path& place) { return fs::exists(place, ignored); });
  if (found == places.end()) return {};
  return *found;
}

fs::path raw_file_path(const fs::path& name, const fs::path& holder) {
  const char* prefix = std::getenv("HDF5_EXTFILE_PREFIX");
  return expand_origin(prefix == nullptr ? "" : prefix, holder) / name;
}

}  // namespace shardrun::h5
