// Decides what the text of an INPUT means. Brackets, braces and wildcards may also be part of a name, and a name that
// exists as it is typed wins, so this looks at the files.
#pragma once

#include "formats/format.hpp"
#include "storage/file_names.hpp"

namespace shardrun {

// The files that each glob or list has given. A pipe can be read only once, and a folder may grow.
using KnownFiles = std::map<std::string, std::vector<std::string>>;

struct NamedInput {
  std::string name;  // the text without its subscript
  InputText text;    // the same in two parts
  std::vector<std::string> files;
  bool is_path_pattern = false;  // the path stands for several data sets in each file
  std::string subscript;         // with its brackets; empty if there is none

  // The `awaited` files count as existing, as in expand_files().
  static NamedInput of(const std::string& typed, bool skips_absent, const std::set<std::string>& awaited,
                       ChunkCache& cache, const KnownFiles& known = {});

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, text.files, text.path, files, is_path_pattern, subscript);
  }
};

// The paths that a pattern stands for: in the order of its braces, and in natural order within a glob. Whatever matches
// nothing is given as it is, so that opening it says what the file holds instead.
std::vector<std::string> expand_paths(const Container& container, const std::string& pattern, bool skips_absent,
                                      ChunkCache& cache);

}  // namespace shardrun
