#include "job/file/document.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <cstdio>
#include <sstream>

#include "job/file/toml.hpp"
#include "ops/common/values.hpp"

namespace shardrun::job {
namespace {

using namespace std::string_view_literals;

// Keeps a data file, named by mistake, from being read whole.
constexpr std::size_t most_bytes = std::size_t{1} << 24;

std::string read_text(const std::string& file) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "r"), std::fclose);
  if (!stream) throw bad_input("cannot be opened: {}", system_reason());
  std::string text;
  for (int byte = 0; text.size() <= most_bytes && (byte = std::getc(stream.get())) != EOF;)
    text += static_cast<char>(byte);
  if (std::ferror(stream.get()) != 0) throw bad_input("cannot be read: {}", system_reason());
  const bool has_gaps = text.size() >= 4 && ((text[0] == 0 && text[2] == 0) != (text[1] == 0 && text[3] == 0));
  if (has_gaps || text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw bad_input("is UTF-16 text; save it as UTF-8");
  if (text.size() > most_bytes || text.find('\0') != std::string::npos)
    throw bad_input("is not a job file, which is TOML text of at most {}MiB", most_bytes >> 20);
  boost::replace_all(text, "\r\n", "\n");
  return text;
}

Problem explain(const toml::parse_error& error, const std::string& text) {
  const auto number = error.source().begin.line;
  const auto lines = split(text, '\n');
  const std::string line = number >= 1 && number <= lines.size() ? lines[number - 1] : "";
  const auto has = [&](std::string_view part) { return line.find(part) != std::string::npos; };
  std::string_view reason = error.description();
  std::string_view advice;
  if (std::ranges::any_of(std::array{"“"sv, "”"sv, "„"sv, "‘"sv, "’"sv}, has)) {
    advice = "; use straight quotes (\"), not curly ones";
  } else if (has("[step]") && !has("[[step]]")) {
    advice = "; each step starts with [[step]]";
  } else if (has("=") && line.find_first_of("\"'[{") == std::string::npos &&
             reason.find("redefine") == std::string_view::npos) {
    advice = "; text needs quotes, as in memory = \"8G\"";
  }
  if (const auto colon = reason.find(": "); colon != std::string_view::npos) reason.remove_prefix(colon + 2);
  return {static_cast<int>(number), fmt::format("not valid TOML: {}{}", reason, advice)};
}

std::optional<std::string> scalar_text(const toml::node& node) {
  if (const auto* text = node.as_string())
    return text->get().find('\0') == std::string::npos ? std::optional(text->get()) : std::nullopt;
  if (const auto* integer = node.as_integer()) return fmt::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::to_string(real->get());
  if (const auto* boolean = node.as_boolean()) return fmt::to_string(boolean->get());
  if (!node.is_value()) return {};
  std::ostringstream moment;  // time = 02:00:00
  node.visit([&](const auto& value) {
    if constexpr (toml::is_chronological<decltype(value)>) moment << value.get();
  });
  return moment.str();
}

int line_of(const toml::source_region& source) { return static_cast<int>(source.begin.line); }

Entry entry_of(const toml::key& key, const toml::node& node) {
  using enum Entry::Kind;
  Entry entry{std::string(key.str()), line_of(key.source()),
              node.is_array()     ? list
              : node.is_table()   ? table
              : node.is_boolean() ? boolean
                                  : single};
  const auto take = [&](const toml::node& item) {
    const auto text = scalar_text(item);
    if (!text) entry.kind = unusable;
    entry.items.push_back(text.value_or(""));
  };
  if (node.is_array()) {
    std::ranges::for_each(*node.as_array(), take);
  } else if (node.is_table()) {
    for (const auto& [name, value] : *node.as_table()) {
      take(value);
      entry.items.back().insert(0, std::string(name.str()) + '=');
    }
  } else {
    take(node);
  }
  return entry;
}

Table table_of(const toml::key& name, const toml::table& keys, bool is_repeated) {
  Table table{std::string(name.str()), line_of(keys.source()), is_repeated};
  for (const auto& [key, node] : keys) table.entries.push_back(entry_of(key, node));
  std::ranges::stable_sort(table.entries, {}, &Entry::line);
  return table;
}

std::vector<Table> tables_of(const toml::table& root) {
  std::vector<Table> tables(1);
  for (const auto& [key, node] : root) {
    if (node.is_table()) {
      tables.push_back(table_of(key, *node.as_table(), false));
    } else if (node.is_array_of_tables()) {
      for (const toml::node& each : *node.as_array()) tables.push_back(table_of(key, *each.as_table(), true));
    } else {
      tables.front().entries.push_back(entry_of(key, node));
    }
  }
  std::ranges::stable_sort(tables, {}, &Table::line);
  return tables;
}

}  // namespace

Problem Entry::must_be(std::string_view expected) const {
  const std::string found = kind == Kind::unusable || kind == Kind::table
                                ? "a table, a list of lists or text with a NUL"
                            : kind == Kind::list   ? fmt::format("[{}]", fmt::join(items, ", "))
                            : kind == Kind::single ? fmt::format("'{}'", items.front())
                                                   : items.front();
  return {line, fmt::format("{} is {}, but must be {}", key, found, expected)};
}

const Entry* Table::find(std::string_view key) const {
  const auto found = std::ranges::find(entries, key, &Entry::key);
  return found == entries.end() ? nullptr : &*found;
}

std::vector<Table> read_tables(const std::string& file, std::vector<Problem>& problems) {
  std::string text;
  try {
    text = read_text(file);
    return tables_of(toml::parse(text));
  } catch (const Error& error) {
    problems.push_back({0, error.what()});
  } catch (const toml::parse_error& error) {
    problems.push_back(explain(error, text));
  }
  return {};
}

}  // namespace shardrun::job
