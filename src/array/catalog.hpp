// Opens every file of an INPUT once in all, and tells every rank what was found.
#pragma once

#include "array/named_input.hpp"
#include "array/source.hpp"

namespace shardrun {

// Files that will be written before they are read. It lets a job be checked before it runs.
struct Awaited {
  static inline const std::set<std::string> none;

  const std::set<std::string>& files = none;  // by plain_path(); a copy for each step would take quadratic time
  // Gives a file that looks as one of them will, or throws.
  std::function<std::string(const std::string& file, const std::string& dataset)> stand_in;
};

// Both are collective calls of the openers. Only the first rank looks for the files, since they may come and go.
NamedInput name_input(const std::string& typed, const ReadOptions& options, const OpenerPool& openers,
                      ChunkCache& cache, const Awaited& awaited, const KnownFiles& known = {});
// Joins the data sets by rows, and takes any slice.
std::shared_ptr<const Source> open_files(const NamedInput& named, ReadOptions options, const OpenerPool& openers,
                                         ChunkCache& cache, const Awaited& awaited);

}  // namespace shardrun
