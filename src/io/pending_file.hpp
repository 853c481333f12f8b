// An output that appears under its name only when it is complete and synced.
#pragma once

#include "io/file.hpp"

namespace shardrun {

class PendingFile {
 public:
  // Claims a hidden file beside `target`, taking over one that a killed run left behind.
  PendingFile(std::filesystem::path target, bool may_replace);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  // Where the output grows until publish().
  static std::filesystem::path draft_of(const std::filesystem::path& target);

  void reserve() const { draft_.reserve(); }
  void publish();

 private:
  void check_target() const;

  std::filesystem::path target_;
  bool may_replace_;
  File draft_;
};

std::filesystem::path folder_of(const std::filesystem::path& path);

}  // namespace shardrun
