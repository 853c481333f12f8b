// Writes a file that other NFS clients write too.
//
// A client may send a whole cached page for a write to part of it, and so undo another host's write to the rest. A lock
// prevents that, but each one flushes the file. So parts of pages wait here. Most are completed by this rank's later
// writes, and only those that are left, which other ranks share, are written under a lock.
#pragma once

#include <map>
#include <mutex>

#include "core/region.hpp"
#include "storage/file.hpp"

namespace shardrun {

class PageGuard {
 public:
  explicit PageGuard(const File& file) : file_(file) {}

  // Threads may call at once.
  void write(const std::byte* from, Index bytes, Index offset);
  // Writes all that is held.
  void flush();

 private:
  struct Page {
    std::vector<std::byte> bytes;
    std::vector<Range> runs;  // in the file; in order, and apart from each other
  };

  void hold(const std::byte* from, Range run);
  void write_held();

  const File& file_;
  std::mutex mutex_;
  std::map<Index, Page> held_;  // by offset
};

}  // namespace shardrun
