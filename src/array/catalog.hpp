// Opens every file of an INPUT once in all, and tells every rank what was found.
#pragma once

#include "array/part.hpp"
#include "storage/file_names.hpp"
#include "storage/opener_pool.hpp"

namespace shardrun {

// Files that will be written before they are read. It lets a job be checked before it runs.
struct Awaited {
  static inline const std::set<std::string> none;

  const std::set<std::string>& files = none;  // by plain_path(); a copy for each step would take quadratic time
  // Gives a file that looks as one of them will, or throws.
  std::function<std::string(const std::string& file, const std::string& dataset)> stand_in;
};

PackedList<Part> catalog(const InputText& text, ReadOptions options, const OpenerPool& openers, ChunkCache& cache,
                         const Awaited& awaited);

}  // namespace shardrun
