#include "formats/hdf5/virtual/source_series.hpp"

#include <charconv>

#include "formats/hdf5/links.hpp"

namespace shardrun::h5 {
namespace {

namespace fs = std::filesystem;

std::string numbered(std::string name, Index number) {
  for (auto at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1))
    name.replace(at, 2, name[at + 1] == 'b' ? std::to_string(number) : "%");
  return name;
}

// Where the first number stands in a name.
struct NumberPlace {
  std::string parent;  // up to the last slash before it
  std::string prefix;  // from there to the number
  Index levels_below;  // slashes after it

  static NumberPlace in(const std::string& first, const std::string& second) {
    const std::string before(first.begin(), std::ranges::mismatch(first, second).in1);
    const std::size_t own = before.rfind('/') + 1;
    return {before.substr(0, own), before.substr(own), std::ranges::count(first.substr(own), '/')};
  }
};

}  // namespace

std::optional<fs::path> find_source_file(const std::string& name, const std::string& holder) {
  return name == "." ? holder : find_linked_file(name, holder, "HDF5_VDS_PREFIX");
}

std::string SourceSeries::file(Index number) const { return numbered(file_, number); }
std::string SourceSeries::path(Index number) const { return numbered(path_, number); }

// A file that is there but lacks the data set is an error once it is opened.
bool SourceSeries::exists(Index number) const {
  const auto found = find_source_file(file(number), holder_);
  if (!found || file(0) != file(1)) return found.has_value();
  try {
    follow(Place::root_of(*found), path(number));
    return true;
  } catch (const Absent&) {
    return false;
  }
}

std::vector<std::string> SourceSeries::neighbours() const {
  const fs::path first = *find_source_file(file(0), holder_);
  std::vector<std::string> names;
  if (file(0) == file(1)) {
    Place group = follow(Place::root_of(first), NumberPlace::in(path(0), path(1)).parent);
    group.enter();
    for (const Link& link : links_in(group.group())) names.push_back(link.name);
    return names;
  }
  fs::path folder = fs::absolute(first);
  for (Index level = NumberPlace::in(file(0), file(1)).levels_below; level >= 0; --level) folder = folder.parent_path();
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) names.push_back(entry.path().filename());
  if (unreadable) throw Failure(fmt::format("the folder {} of its virtual sources cannot be read", folder.string()));
  return names;
}

Index SourceSeries::length() const {
  Index length = 0;
  while (exists(length)) ++length;
  const bool files_are_numbered = file(0) != file(1);
  const std::string absent = files_are_numbered ? file(length) : file(length) + ":" + path(length);
  if (length == 0) throw Failure(fmt::format("its virtual source {} is absent", absent));

  const std::string prefix =
      (files_are_numbered ? NumberPlace::in(file(0), file(1)) : NumberPlace::in(path(0), path(1))).prefix;
  for (const std::string& name : neighbours()) {
    if (!name.starts_with(prefix)) continue;
    // The rest of the name may start with digits too.
    const char* digits = name.data() + prefix.size();
    for (const char* end = digits + 1; end[-1] >= '0' && end[-1] <= '9'; ++end) {
      Index number = 0;
      std::from_chars(digits, end, number);
      if (number > length && exists(number))
        throw Failure(fmt::format("its virtual source {} is absent, but number {} is there", absent, number));
    }
  }
  return length;
}

}  // namespace shardrun::h5
