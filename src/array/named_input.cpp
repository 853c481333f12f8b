#include "array/named_input.hpp"

#include <fnmatch.h>

#include <boost/algorithm/string/split.hpp>

#include "array/subscript.hpp"
#include "core/error.hpp"
#include "storage/braces.hpp"

namespace shardrun {
namespace {

constexpr std::size_t most_paths_a_file = 1 << 20;

bool has_wildcards(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }
bool is_pattern(const std::string& path) { return has_wildcards(path) || path.find('{') != std::string::npos; }

bool holds(const Container& container, const std::string& path, ChunkCache& cache) {
  const auto slash = path.rfind('/');
  if (std::ranges::count(container.names_in(path.substr(0, slash)), path.substr(slash + 1)) > 0) return true;
  if (path.find('#') == std::string::npos) return false;
  try {
    return !container.describe({.path = path, .raw = true, .may_be_absent = true, .inspection = {0, 0}}, cache)
                .is_skipped;
  } catch (const Error&) {
    return false;  // the compound has no such member
  }
}

// The names in a group that one component of a path matches. A #member is carried over.
std::vector<std::string> names_matching(const Container& container, const std::string& group,
                                        const std::string& pattern) {
  const std::vector<std::string> names = container.names_in(group);
  if (std::ranges::count(names, pattern) > 0) return {pattern};
  std::vector<std::string> found;
  for (const std::size_t end : {pattern.size(), std::min(pattern.rfind('#'), pattern.size())}) {
    if (!found.empty()) break;
    const std::string glob = pattern.substr(0, end);
    for (const std::string& name : names) {
      if (fnmatch(glob.c_str(), name.c_str(), 0) == 0) found.push_back(name + pattern.substr(end));
    }
  }
  sort_naturally(found);
  return found;
}

std::vector<std::string> paths_matching(const Container& container, const std::string& glob) {
  std::vector<std::string> components;
  boost::split(components, glob.substr(1), [](char letter) { return letter == '/'; });
  std::vector<std::string> paths{""};
  for (const std::string& component : components) {
    std::vector<std::string> longer;
    for (const std::string& group : paths) {
      const auto names =
          has_wildcards(component) ? names_matching(container, group, component) : std::vector{component};
      // A group without a match would otherwise be left out in silence.
      for (const std::string& name : names.empty() ? std::vector{component} : names)
        longer.push_back(fmt::format("{}/{}", group, name));
    }
    paths = std::move(longer);
  }
  return paths;
}

// The brackets at the end of a name, if they are meant as a subscript. Others are a glob's class, such as [1-3].
std::string trailing_subscript(const std::string& name) {
  const std::string brackets = name.substr(without_subscript(name).size());
  return Subscript::parse(brackets) || brackets.find_first_of(":,") != std::string::npos ? brackets : "";
}

// Whether a bare name with brackets at its end names files. A glob's class is not expected to hold a colon.
bool names_files(const std::string& files, const std::string& brackets, const std::set<std::string>& awaited) {
  if (std::error_code absent; std::filesystem::exists(files, absent)) return true;
  if (brackets.find(':') != std::string::npos) return false;
  try {
    return !expand_files(files, awaited).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

NamedInput NamedInput::of(const std::string& typed, bool skips_absent, const std::set<std::string>& awaited,
                          ChunkCache& cache, const KnownFiles& known) {
  NamedInput named{.text = InputText::parse(typed)};
  auto& [files, path] = named.text;
  named.subscript = trailing_subscript(path.empty() ? files : path);
  if (path.empty() && !named.subscript.empty()) {
    if (names_files(files, named.subscript, awaited)) named.subscript.clear();
    files.resize(files.size() - named.subscript.size());
  }
  named.files = known.contains(files) ? known.at(files) : expand_files(files, awaited);

  if (is_pattern(path)) {
    const std::string base = path.substr(0, path.size() - named.subscript.size());
    named.is_path_pattern = is_pattern(base);
    // The first file decides, unless it is one to skip.
    for (const std::string& file : named.files) {
      if (awaited.contains(plain_path(file))) break;
      const auto container = open_container(file);
      const bool holds_typed = holds(*container, path, cache);
      if (holds_typed) named.subscript.clear();
      if (holds_typed || holds(*container, base, cache)) {
        named.is_path_pattern = false;
        break;
      }
      if (!skips_absent || named.is_path_pattern) break;
    }
    path.resize(path.size() - named.subscript.size());
  }
  named.name = typed.substr(0, typed.size() - named.subscript.size());
  if (!named.subscript.empty() && !Subscript::parse(named.subscript)) {
    throw bad_input(
        "{} in {} is not a slice; it takes whole numbers, START:STOP:STEP, ... and None, with commas between",
        named.subscript, typed);
  }
  return named;
}

std::vector<std::string> expand_paths(const Container& container, const std::string& pattern, bool skips_absent,
                                      ChunkCache& cache) {
  if (holds(container, pattern, cache)) return {pattern};
  std::vector<std::string> paths;
  for_each_expansion(pattern, [&](const std::string& glob) {
    const auto found = paths_matching(container, glob);
    paths.insert(paths.end(), found.begin(), found.end());
    if (paths.size() > most_paths_a_file)
      throw bad_input("{} stands for over {} data sets", pattern, most_paths_a_file);
    // The error for a glob that matches nothing ends a vast range early.
    if (!skips_absent && found.front() == glob && has_wildcards(glob))
      container.describe({.path = glob, .raw = true, .inspection = {0, 0}}, cache);
  });
  return paths;
}

}  // namespace shardrun
