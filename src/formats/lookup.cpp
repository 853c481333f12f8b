#include "formats/lookup.hpp"

#include <fmt/ranges.h>

#include <set>

#include "core/printable.hpp"
#include "storage/file_names.hpp"

namespace shardrun {

void DescribedArray::set_mask(StoredArray flags) {
  if (flags.shape != shape || size_of(flags.type) != 1)
    throw bad_input("the mask {} does not have one byte for each value of {}; --raw ignores it", flags.name(), name());
  mask = std::move(flags);
}

std::vector<std::string> names_below(const std::string& group, const std::vector<std::string>& paths) {
  std::set<std::string> names;
  for (const std::string& path : paths) {
    if (!path.starts_with(group + '/')) continue;
    const std::string rest = path.substr(group.size() + 1);
    names.insert(rest.substr(0, rest.find('/')));
  }
  return {names.begin(), names.end()};
}

std::string name_list(std::vector<std::string> names) {
  constexpr std::size_t most = 40;
  if (names.empty()) return "none";
  const std::size_t others = names.size() - std::min(most, names.size());
  names.resize(names.size() - others);
  for (std::string& name : names) name = printable_line(name);
  return fmt::format("{}{}", fmt::join(names, ", "), others == 0 ? "" : fmt::format(" and {} more", others));
}

std::string Offer::text() const { return "its numeric data sets are: " + name_list(paths) + remarks; }

AbsentDataset Offer::absent(const std::string& path) const {
  return AbsentDataset(fmt::format("{} has no data set {}; {}", file, path, text()));
}

AmbiguousDataset Offer::ambiguous() const {
  return {fmt::format("name a data set, as in {}, or several to put them side by side; {}",
                      shell_word(file + ":" + (paths.empty() ? "/path" : paths.back())), text()),
          remarks.empty() ? paths : std::vector<std::string>{}};
}

std::optional<std::string> Offer::resolve(const ArrayRequest& request) const {
  if (request.path.empty() && paths.size() == 1) return paths.front();
  if (request.may_be_absent && (!request.path.empty() || paths.empty())) return {};
  if (request.path.empty()) throw ambiguous();
  throw absent(request.path);
}

}  // namespace shardrun
