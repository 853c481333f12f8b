// Places in a scratch file for decoded chunks that memory cannot hold. Its owner keeps the calls apart.
#pragma once

#include <map>
#include <optional>

#include "storage/file.hpp"

namespace shardrun {

class SpillFile {
 public:
  explicit SpillFile(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Nothing if the file is full, or cannot be made.
  std::optional<Index> take(Index bytes);
  void give_back(Index offset, Index bytes);
  // After a write has failed.
  void stop_growing() { limit_ = 0; }

  const File& file() const { return file_; }

 private:
  void create();

  std::filesystem::path folder_;
  File file_;
  Index limit_ = Index{64} << 30;
  Index end_ = 0;
  Index taken_ = 0;
  std::multimap<Index, Index> free_;  // offsets by size
};

}  // namespace shardrun
