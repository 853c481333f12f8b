// The files behind a source, for those who must protect, watch or record them.
#pragma once

#include <map>
#include <set>

#include "array/source.hpp"

namespace shardrun {

// Every file behind the values. One may come more than once.
void for_each_file(const Source& source, const FileVisitor& visit);

// The files that the INPUT names, in order, each with the rows that it gives.
void for_each_named_file(const Source& source, const std::function<void(const std::string& name, Index rows)>& visit);

// The canonical paths of the other files: link targets, virtual sources and raw storage.
std::set<std::string> linked_files_of(const Source& source);

// Throws if --skip-absent has passed over different files in two sources whose rows are to be lined up.
void require_same_files_skipped(const Source& one, const Source& other);

// Data sets that lie in the same files, and have equally many rows in all, must have equally many in each file.
class RowsInEachFile {
 public:
  // Throws if the source differs in that from one before it.
  void add(const Source& source);

 private:
  struct Seen {
    std::string name;
    std::vector<Index> rows;
  };

  std::map<std::string, Seen> seen_;  // by a digest of the files and the total
};

}  // namespace shardrun
