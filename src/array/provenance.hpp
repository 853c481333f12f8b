// The files behind a source, for those who must protect, watch or record them.
#pragma once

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

}  // namespace shardrun
