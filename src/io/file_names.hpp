// Turns the text of an INPUT into the files and the path that it names.
#pragma once

#include <string>
#include <vector>

namespace shardrun {

struct InputText {
  std::string files;  // a path, a glob, or @list
  std::string path;   // empty if left out

  static InputText parse(const std::string& text);
};

// A glob's files come in natural order, and a list's in its own. There is always at least one.
std::vector<std::string> expand_files(const std::string& files);

// A glob that covers all the names.
std::string glob_for(const std::vector<std::string>& names);

// Text that a shell reads back as this one word.
std::string shell_word(const std::string& text);

}  // namespace shardrun
