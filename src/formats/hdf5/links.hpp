// Follows the names by which objects and files refer to each other.
#pragma once

#include <filesystem>
#include <optional>

#include "formats/hdf5/open_file.hpp"

namespace shardrun::h5 {

// A path that names nothing.
struct Absent : Failure {
  using Failure::Failure;
};

// A soft or external link that leads nowhere.
struct BrokenLink : Failure {
  using Failure::Failure;
};

// Where an object really is, once all links have been followed.
struct Place {
  std::vector<InputFile> files;          // all that were passed, from the first to the one that holds the object
  std::shared_ptr<const OpenFile> file;  // the last of them
  std::vector<std::shared_ptr<const Handle>> groups;  // from that file's root to the one that holds the object
  std::string group_path;                             // of the last, without a slash at the end
  std::string name;                                   // in that group; empty for the group itself
  Index address = 0;                                  // of the object's header, if it has a name

  static Place root_of(const std::string& file_name);

  hid_t group() const { return *groups.back(); }
  bool is_group() const;
  // Opens the object, which is a group, so that paths count from it.
  void enter();
};

// `path` counts from the group at `start`, or from the root if it starts with a slash.
Place follow(Place start, const std::string& path);

struct Link {
  std::string name;
  H5L_type_t type;
  Index address;  // of the object behind a hard link
};

// In the order of their names.
std::vector<Link> links_in(hid_t group);

// Searches where the library does for a file that `holder` names. The environment's `variable` may list more folders.
std::optional<std::filesystem::path> find_linked_file(const std::filesystem::path& name,
                                                      const std::filesystem::path& holder, const char* variable);

// Where the library opens the external raw storage that `holder` names.
std::filesystem::path raw_file_path(const std::filesystem::path& name, const std::filesystem::path& holder);

}  // namespace shardrun::h5
