#include "io/locate.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "io/candidates.hpp"
#include "io/chunk_address.hpp"
#include "io/file.hpp"
#include "io/file_names.hpp"
#include "io/links.hpp"

namespace shardrun::h5 {
namespace {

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
