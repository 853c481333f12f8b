// A job file's tables, keys and lines, with values as text. The only user of toml++.
#pragma once

#include "job/job.hpp"

namespace shardrun::job {

struct Entry {
  enum class Kind : std::uint8_t { single, boolean, list, table, unusable };

  std::string key;
  int line = 0;
  Kind kind = Kind::single;
  std::vector<std::string> items;  // one, unless it is a list; those of a table are KEY=VALUE

  bool is_false() const { return kind == Kind::boolean && items.front() == "false"; }
  // For a value of the wrong kind.
  Problem must_be(std::string_view expected) const;
};

struct Table {
  std::string name;  // empty for the keys above the first heading
  int line = 0;
  bool is_repeated = false;  // [[name]], not [name]
  std::vector<Entry> entries;

  const Entry* find(std::string_view key) const;
};

// A file that cannot be read or parsed has no tables, and one problem.
std::vector<Table> read_tables(const std::string& file, std::vector<Problem>& problems);

}  // namespace shardrun::job
