#include "io/pending_file.hpp"

#include <fcntl.h>

#include "base/error.hpp"

namespace shardrun {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

fs::path PendingFile::draft_of(const fs::path& target) {
  return target.parent_path() / fmt::format(".{}.partial", target.filename().string());
}

PendingFile::PendingFile(fs::path target, bool may_replace) : target_(std::move(target)), may_replace_(may_replace) {
  check_target();
  File draft(draft_of(target_), O_RDWR | O_CREAT | O_NOFOLLOW, target_);
  if (!draft.try_claim(draft_of(target_))) throw bad_input("another run is writing {}", target_.string());
  draft_ = std::move(draft);
}

PendingFile::~PendingFile() {
  std::error_code ignored;
  if (draft_) fs::remove(draft_of(target_), ignored);
}

void PendingFile::check_target() const {
  std::error_code ignored;
  if (!target_.has_filename() || (fs::exists(target_, ignored) && !fs::is_regular_file(target_))) {
    throw bad_input("the output {} is not a regular file", target_.string());
  }
  if (!may_replace_ && fs::exists(fs::symlink_status(target_, ignored))) {
    throw bad_input("{} already exists; --force replaces it", target_.string());
  }
}

void PendingFile::publish() {
  draft_.sync();
  check_target();
  fs::rename(draft_of(target_), target_);
  const File claim = std::move(draft_);
  try {
    File(folder_of(target_), O_RDONLY | O_DIRECTORY, target_).sync();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The output is whole and has its name. Some file systems cannot sync a folder, and some folders cannot be read.
  }
}

}  // namespace shardrun
