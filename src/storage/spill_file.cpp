#include "storage/spill_file.hpp"

#include "core/error.hpp"

namespace shardrun {

std::optional<Index> SpillFile::take(Index bytes) {
  if (!file_ && limit_ > 0) create();
  if (const auto place = free_.find(bytes); place != free_.end()) {
    ++taken_;
    return free_.extract(place).mapped();
  }
  if (end_ + bytes > limit_) return {};
  ++taken_;
  return std::exchange(end_, end_ + bytes);
}

void SpillFile::give_back(Index offset, Index bytes) {
  free_.emplace(bytes, offset);
  if (--taken_ > 0) return;
  free_.clear();
  end_ = 0;
}

void SpillFile::create() {
  // The output and other ranks need the disk too.
  std::error_code ignored;
  const auto share = std::filesystem::space(folder_.empty() ? "." : folder_, ignored).available / 4;
  limit_ = std::min(limit_, static_cast<Index>(share));
  try {
    file_ = File::scratch(folder_);
  } catch (const Error&) {
    stop_growing();  // decoding again is only slower
  }
}

}  // namespace shardrun
