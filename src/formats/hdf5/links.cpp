#include "formats/hdf5/links.hpp"

#include <fmt/format.h>

#include <ranges>

namespace shardrun::h5 {
namespace {

namespace fs = std::filesystem;

fs::path expand_origin(std::string_view prefix, const fs::path& holder) {
  constexpr std::string_view origin = "${ORIGIN}";
  if (!prefix.starts_with(origin)) return prefix;
  return (holder.parent_path() / "").concat(holder.has_parent_path() ? "" : "./").concat(prefix.substr(origin.size()));
}

Index address_of([[maybe_unused]] hid_t group, const H5L_info_t& link) {
  if (link.type != H5L_TYPE_HARD) return 0;
#if H5_VERSION_GE(1, 12, 0)
  haddr_t address = HADDR_UNDEF;
  H5VLnative_token_to_addr(group, link.u.token, &address);
  return static_cast<Index>(address);
#else
  return static_cast<Index>(link.u.address);
#endif
}

// Walks a path one name at a time. The library would not tell which files it passed, nor which link is broken.
class PathWalk {
 public:
  explicit PathWalk(Place& place) : place_(place) {}

  void walk(const std::string& path) {
    if (path.starts_with('/')) {
      place_.groups.resize(1);
      place_.group_path = place_.name = "";
    }
    for (const auto part : std::views::split(path, '/')) {
      const std::string name(part.begin(), part.end());
      if (!name.empty() && name != ".") step(name);
    }
  }

 private:
  void step(const std::string& name) {
    if (!place_.is_group()) throw Absent(fmt::format("{} is not a group", place_.name));
    place_.enter();
    if (check(H5Lexists(place_.group(), name.c_str(), H5P_DEFAULT)) == 0)
      throw Absent(fmt::format("there is no {}/{}", place_.group_path, name));
    H5L_info_t link{};
    check(H5Lget_info(place_.group(), name.c_str(), &link, H5P_DEFAULT));
    if (link.type == H5L_TYPE_HARD) {
      place_.name = name;
      place_.address = address_of(place_.group(), link);
      return;
    }
    if (++links_ > most_links) throw BrokenLink(fmt::format("it leads through more than {} links", most_links));
    std::string target(link.u.val_size, '\0');
    check(H5Lget_val(place_.group(), name.c_str(), target.data(), target.size(), H5P_DEFAULT));
    if (link.type == H5L_TYPE_SOFT) return walk_to_target(target.substr(0, target.find('\0')));
    const char* file = nullptr;
    const char* path = nullptr;
    check(H5Lunpack_elink_val(target.data(), target.size(), nullptr, &file, &path));
    move_to_file(file);
    walk_to_target(path);
  }

  void move_to_file(const std::string& name) {
    const auto found = find_linked_file(name, place_.file->name(), "HDF5_EXT_PREFIX");
    if (!found) throw BrokenLink(fmt::format("its link target {} is absent", name));
    try {
      Place root = Place::root_of(*found);
      root.files.insert(root.files.begin(), place_.files.begin(), place_.files.end());
      place_ = std::move(root);
    } catch (const Error& cause) {
      throw BrokenLink(fmt::format("its link target {} cannot be opened: {}", name, cause.what()));
    }
  }

  void walk_to_target(const std::string& path) {
    const std::string file = place_.file->name();
    try {
      walk(path);
    } catch (const Absent& cause) {
      throw BrokenLink(fmt::format("its link target {}:{} cannot be opened: {}", file, path, cause.what()));
    }
  }

  static constexpr int most_links = 16;  // the library's limit, which also ends a circle

  Place& place_;
  int links_ = 0;
};

}  // namespace

Place Place::root_of(const std::string& file_name) {
  const auto file = std::make_shared<const OpenFile>(file_name);
  return {.files = {file->identity()},
          .file = file,
          .groups = {std::make_shared<const Handle>(H5Gopen2(file->id(), "/", H5P_DEFAULT))}};
}

bool Place::is_group() const {
  if (name.empty()) return true;
  using enum MessageKind;
  const auto telling = file->format().find_message(address, {link_info, symbol_table, datatype});
  return telling && telling->kind != datatype;
}

void Place::enter() {
  if (name.empty()) return;
  groups.push_back(std::make_shared<const Handle>(H5Gopen2(group(), name.c_str(), H5P_DEFAULT)));
  group_path += '/' + std::exchange(name, {});
}

Place follow(Place start, const std::string& path) {
  PathWalk(start).walk(path);
  return start;
}

std::vector<Link> links_in(hid_t group) {
  std::vector<Link> links;
  const auto collect = [](hid_t owner, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    static_cast<std::vector<Link>*>(list)->push_back({name, link->type, address_of(owner, *link)});
    return 0;
  };
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &links));
  return links;
}

std::optional<fs::path> find_linked_file(const fs::path& name, const fs::path& holder, const char* variable) {
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  if (const char* prefixes = std::getenv(variable)) {
    for (const auto prefix : std::views::split(std::string_view(prefixes), ':'))
      places.push_back(expand_origin({prefix.begin(), prefix.end()}, holder) / relative);
  }
  places.insert(places.end(), {holder.parent_path() / relative, relative});
  std::error_code ignored;
  for (const fs::path& place : places) {
    if (fs::exists(place, ignored)) return place;
  }
  const fs::path beside_true_holder = fs::weakly_canonical(holder, ignored).parent_path() / relative;
  return fs::exists(beside_true_holder, ignored) ? std::optional(beside_true_holder) : std::nullopt;
}

fs::path raw_file_path(const fs::path& name, const fs::path& holder) {
  const char* prefix = std::getenv("HDF5_EXTFILE_PREFIX");
  return expand_origin(prefix == nullptr || *prefix == 0 ? "${ORIGIN}" : prefix, holder) / name;
}

}  // namespace shardrun::h5
