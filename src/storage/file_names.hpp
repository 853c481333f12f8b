// Turns the text of an INPUT into the files and the path that it names.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace shardrun {

struct InputText {
  std::string files;  // a path, a glob, or @list
  std::string path;   // empty if left out

  static InputText parse(const std::string& text);
};

// A glob's files come in natural order, and a list's in its own. There is always at least one.
// The `awaited` files count as existing; they are given by plain_path().
std::vector<std::string> expand_files(const std::string& files, const std::set<std::string>& awaited = {});

// So that part2 comes before part10.
void sort_naturally(std::vector<std::string>& names);

// Absolute and without dots, by its text alone.
std::string plain_path(const std::string& name);

// A glob that covers all the names.
std::string glob_for(const std::vector<std::string>& names);

// One line that bash reads back as this one word. sbatch would take a second line for a directive.
std::string shell_word(const std::string& text);

}  // namespace shardrun
