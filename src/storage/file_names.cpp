#include "storage/file_names.hpp"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>
#include <fstream>

#include "core/error.hpp"
#include "core/printable.hpp"
#include "storage/braces.hpp"

namespace shardrun {
namespace {

namespace fs = std::filesystem;

constexpr const char* digits = "0123456789";
constexpr std::array<std::string_view, 9> url_schemes{"s3", "s3a", "gs", "gcs", "az", "abfs", "hf", "http", "https"};

bool exists(const std::string& name) {
  std::error_code ignored;
  return fs::exists(name, ignored);
}

// Text that sorts as the name should: each number is preceded by its count of digits.
std::string natural_key(const std::string& name) {
  std::string key;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t end = std::min(name.find_first_not_of(digits, at), name.size());
    if (end == at) {
      key += name[at++];
      continue;
    }
    at = std::min(name.find_first_not_of('0', at), end);
    key += fmt::format("{:04}{}", end - at, name.substr(at, end - at));
    at = end;
  }
  return key;
}

std::vector<std::string> glob_matches(const std::string& pattern, const std::set<std::string>& awaited) {
  // A folder that cannot be read would leave its files out in silence.
  const auto is_fatal = [](const char*, int error) { return error == ENOENT || error == ENOTDIR ? 0 : 1; };
  glob_t found{};
  const int status = glob(pattern.c_str(), GLOB_NOSORT | GLOB_TILDE, is_fatal, &found);
  std::vector<std::string> names(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (status != 0 && status != GLOB_NOMATCH) throw bad_input("cannot read a folder in {}", pattern);
  const fs::path plain_pattern = fs::path(pattern).lexically_normal();
  for (const std::string& file : awaited) {
    const std::string name =
        plain_pattern.is_absolute() ? file : fs::path(file).lexically_relative(fs::current_path()).string();
    if (!exists(file) && fnmatch(plain_pattern.c_str(), name.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0)
      names.push_back(name);
  }
  return names;
}

// A glob that matches only this name.
std::string escaped(const std::string& name) {
  std::string pattern;
  for (const char letter : name) {
    if (std::string_view("*?[\\~").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

// The folder and those below it, each with a slash at its end. As in bash, hidden folders are left out, and a link to a
// folder is not searched further.
void add_folders_below(const std::string& folder, std::vector<std::string>& all) {
  all.push_back(folder);
  for (const std::string& member : glob_matches(escaped(folder) + "*/", {})) {
    std::error_code ignored;
    if (!member.ends_with('/')) continue;
    fs::is_symlink(fs::path(member).parent_path(), ignored) ? all.push_back(member) : add_folders_below(member, all);
  }
}

// `**/` stands for any number of folders, as it does for Python and bash.
std::vector<std::string> expand_glob(const std::string& pattern, const std::set<std::string>& awaited) {
  std::vector<std::string> names;
  if (const auto at = ('/' + pattern).find("/**/"); at == std::string::npos) {
    names = glob_matches(pattern, awaited);
  } else {
    std::vector<std::string> folders;
    for (const std::string& top : at == 0 ? std::vector<std::string>{""} : glob_matches(pattern.substr(0, at), {}))
      add_folders_below(top, folders);
    for (const std::string& folder : folders)
      std::ranges::move(expand_glob(escaped(folder) + pattern.substr(at + 3), awaited), std::back_inserter(names));
  }
  sort_naturally(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

// People write names relative to the list, and `ls` writes them relative to where it ran.
std::string resolve_listed(const std::string& name, const fs::path& list, int line,
                           const std::set<std::string>& awaited) {
  const std::string beside = list.parent_path() / name;
  for (const std::string& candidate : {beside, name}) {
    if (!awaited.empty() && awaited.contains(plain_path(candidate))) return candidate;
  }
  if (!exists(beside) && !exists(name))
    throw bad_input("{}, line {}: there is no file {}", list.string(), line, beside);
  if (exists(beside) && exists(name) && !fs::equivalent(beside, name)) {
    throw bad_input("{}, line {}: {} is both here and beside the list; write its whole path", list.string(), line,
                    name);
  }
  return exists(beside) ? beside : name;
}

std::vector<std::string> read_list(const std::string& list, const std::set<std::string>& awaited) {
  std::ifstream file(list);
  if (!file) throw bad_input("cannot open the list {}: {}", list, system_reason());
  std::vector<std::string> names;
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    if (++number == 1 && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    if (line.find('\0') != std::string::npos) throw bad_input("the list {} is not UTF-8 text", list);
    boost::trim(line);
    if (!line.empty() && !line.starts_with('#')) names.push_back(resolve_listed(line, list, number, awaited));
  }
  if (names.empty()) throw bad_input("the list {} names no files", list);
  return names;
}

bool is_glob(const std::string& text) { return text.find_first_of("*?[~") != std::string::npos; }

// A file with that very name, or else those that it matches as a glob.
std::vector<std::string> files_matching(const std::string& text, const std::set<std::string>& awaited) {
  if (exists(text) || (!text.empty() && awaited.contains(plain_path(text)))) return {text};
  return is_glob(text) ? expand_glob(text, awaited) : std::vector<std::string>{};
}

}  // namespace

InputText InputText::parse(const std::string& text) {
  if (exists(text)) return {text};
  if (const auto end = text.find("://"); end != std::string::npos &&
                                         std::ranges::count(url_schemes, text.substr(0, end)) > 0 &&
                                         !exists(text.substr(0, end)))
    throw bad_input("{} is a URL, but only files can be read; download the data, or mount its store", text);
  // A folder's name may itself end in a colon, so the file is the first prefix that exists.
  std::error_code ignored;
  std::size_t split = std::string::npos;
  for (auto at = text.find(":/"); at != std::string::npos; at = text.find(":/", at + 1)) {
    split = at;
    if (fs::is_regular_file(text.substr(0, at), ignored)) break;
  }
  if (split != std::string::npos) return {text.substr(0, split), text.substr(split + 1)};
  if (const auto colon = text.rfind(':');
      colon != std::string::npos &&
      (fs::is_regular_file(text.substr(0, colon), ignored) || text.substr(0, colon).ends_with(".zarr"))) {
    throw bad_input("a data set's path starts with a slash: {}/{}", text.substr(0, colon + 1), text.substr(colon + 1));
  }
  return {text};
}

void sort_naturally(std::vector<std::string>& names) {
  std::vector<std::pair<std::string, std::string>> keyed;
  keyed.reserve(names.size());
  for (const std::string& name : names) keyed.emplace_back(natural_key(name), name);
  std::ranges::sort(keyed);
  std::ranges::transform(keyed, names.begin(), [](auto& entry) { return std::move(entry.second); });
}

std::string plain_path(const std::string& name) { return fs::absolute(name).lexically_normal(); }

std::vector<std::string> expand_files(const std::string& files, const std::set<std::string>& awaited) {
  if (files.starts_with('@') && !exists(files) && !awaited.contains(plain_path(files)))
    return read_list(files.substr(1), awaited);
  std::vector<std::string> names = files_matching(files, awaited);
  if (!names.empty()) return names;
  for_each_expansion(files, [&](const std::string& name) {
    // Opening a plain name will tell why it cannot be found.
    const auto found = name == files && !is_glob(name) ? std::vector{name} : files_matching(name, awaited);
    if (found.empty())
      throw bad_input("no file matches {}{}", name, name == files ? "" : ", which is part of " + files);
    names.insert(names.end(), found.begin(), found.end());
  });
  return names;
}

std::string glob_for(const std::vector<std::string>& names) {
  std::string_view start = names.front();
  for (const std::string& name : names) start = {start.begin(), std::ranges::mismatch(start, name).in1};
  start = start.substr(0, start.find_last_not_of(digits) + 1);
  std::string_view end = std::string_view(names.front()).substr(start.size());
  for (const std::string& name : names) {
    while (!std::string_view(name).substr(start.size()).ends_with(end)) end.remove_prefix(1);
  }
  return fmt::format("{}*{}", start, end.substr(std::min(end.find_first_not_of(digits), end.size())));
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/._-:+,=@").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (std::string_view rest = text; !rest.empty();) {
    const Utf8Character next(rest);
    for (const unsigned char byte : rest.substr(0, next.bytes)) {
      if (!next.is_printable()) {
        word += fmt::format("'$'\\x{:02x}''", byte);
      } else {
        word += byte == '\'' ? "'\\''" : std::string(1, static_cast<char>(byte));
      }
    }
    rest.remove_prefix(next.bytes);
  }
  return word + "'";
}

}  // namespace shardrun
