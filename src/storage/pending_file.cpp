#include "storage/pending_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/error.hpp"
#include "storage/file_status.hpp"

namespace shardrun {

namespace fs = std::filesystem;

namespace {

Error taken_over(const fs::path& target) {
  return failure("the draft of {} was removed, or another run is writing it now", target.string());
}

}  // namespace

bool is_taken(const fs::path& path) {
  refresh_name(path);
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

fs::path beside(const fs::path& path, const char* prefix, const char* suffix) {
  // Most file systems allow 255 bytes.
  const std::string name = path.filename();
  return path.parent_path() / fmt::format("{}{}{}", prefix, name.size() <= 230 ? name : digest_of(name), suffix);
}

fs::path PendingFile::draft_of(const fs::path& target) { return beside(target, ".", ".partial"); }

fs::path PendingFile::successor_of(const fs::path& target) { return beside(target, ".", ".partial.new"); }

fs::path PendingFile::sealed_of(const fs::path& target) { return beside(target, ".", ".partial.end"); }

std::array<fs::path, 3> PendingFile::hidden_names_of(const fs::path& target) {
  return {draft_of(target), successor_of(target), sealed_of(target)};
}

PendingFile::PendingFile(fs::path target, bool may_replace, Leftover leftover)
    : target_(std::move(target)), may_replace_(may_replace) {
  check(target_, may_replace_);
  holds_leftover_ = is_taken(draft_path_);
  draft_ = claim(draft_path_, holds_leftover_ ? 0 : O_CREAT | O_EXCL);
  inode_ = draft_.inode();
  try {
    remove_abandoned(sealed_of(target_));
    remove_abandoned(successor_of(target_));
    if (leftover == Leftover::replace) replace_leftover();
  } catch (const Error&) {
    discard();
    throw;
  }
}

PendingFile::~PendingFile() { discard(); }

void PendingFile::discard() const {
  if (successor_ && successor_.has_name(successor_of(target_))) ::unlink(successor_of(target_).c_str());
  if (draft_ && !keeps_draft_ && !holds_leftover_ && owns_draft()) ::unlink(draft_path_.c_str());
}

File PendingFile::claim(const fs::path& path, int flags) const {
  try {
    File file(path, O_RDWR | O_NOFOLLOW | flags, target_);
    if (file.try_claim() && file.has_name(path)) return file;
  } catch (const Error&) {
    // Otherwise another run has created or renamed the file since this one looked.
    if (is_taken(path) != ((flags & O_EXCL) != 0)) throw;
  }
  throw bad_input("another run is writing {}", target_.string());
}

void PendingFile::remove_abandoned(const fs::path& path) const {
  if (!is_taken(path)) return;
  claim(path, 0);
  ::unlink(path.c_str());
}

void PendingFile::rename(const fs::path& from, const fs::path& to) const {
  if (::rename(from.c_str(), to.c_str()) == 0) return;
  throw errno == ENOENT ? taken_over(target_) : failure("cannot write {}: {}", target_.string(), system_reason());
}

const File& PendingFile::create_successor() {
  if (successor_) ::unlink(successor_of(target_).c_str());
  return successor_ = claim(successor_of(target_), O_CREAT | O_EXCL);
}

void PendingFile::adopt_successor() {
  rename(successor_of(target_), draft_path_);
  draft_ = std::exchange(successor_, {});
  holds_leftover_ = false;
  if (!draft_.has_name(draft_path_)) throw taken_over(target_);
  inode_ = draft_.inode();
}

void PendingFile::replace_leftover() {
  if (!holds_leftover_) return;
  create_successor();
  adopt_successor();
}

bool PendingFile::owns_draft() const { return draft_.has_name(draft_path_) && draft_.inode() == inode_; }

void PendingFile::require_ownership() const {
  if (!owns_draft()) throw taken_over(target_);
}

void PendingFile::check_again() const {
  require_ownership();
  check(target_, may_replace_);
}

void PendingFile::check(const fs::path& target, bool may_replace) {
  const bool exists = is_taken(target);
  std::error_code ignored;
  if (!target.has_filename() || (fs::exists(target, ignored) && !fs::is_regular_file(target))) {
    throw bad_input("the output {} is not a regular file", target.string());
  }
  if (!may_replace && exists) {
    throw bad_input("{} already exists; --force replaces it", target.string());
  }
  if (access((folder_of(target) / ".").c_str(), W_OK | X_OK) != 0 ||
      (access(target.c_str(), F_OK) != 0 && errno != ENOENT))
    throw bad_input("cannot create {}: {}", target.string(), system_reason());
}

void PendingFile::protect(const fs::path& target, const fs::path& input) {
  const auto is_input = [&](const fs::path& path) {
    std::error_code absent;
    return fs::equivalent(path, input, absent);
  };
  if (is_input(target) || std::ranges::any_of(hidden_names_of(target), is_input))
    throw bad_input("the output {} would replace the input {}", target.string(), input.string());
  if (std::error_code absent; !fs::is_directory(input, absent)) return;
  std::error_code ignored;
  for (fs::path folder = fs::canonical(folder_of(target) / ".", ignored); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (is_input(folder))
      throw bad_input("the output {} would lie within the input {}", target.string(), input.string());
  }
}

void PendingFile::seal() {
  const fs::path sealed = sealed_of(target_);
  if (draft_path_ == sealed) return;
  require_ownership();
  rename(draft_path_, sealed);
  if (!draft_.has_name(sealed)) {
    rename(sealed, draft_path_);  // another run replaced the draft between the check and the renaming
    throw taken_over(target_);
  }
  draft_path_ = sealed;
  inode_ = draft_.inode();
  keeps_draft_ = false;
}

void PendingFile::publish(const std::function<void()>& before_renaming) {
  seal();
  draft_.sync();
  check_again();
  before_renaming();
  rename(draft_path_, target_);
  const File claim = std::move(draft_);
  try {
    File(folder_of(target_), O_RDONLY | O_DIRECTORY, target_).sync();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The output is whole and has its name. Some file systems cannot sync a folder, and some folders cannot be read.
  }
}

}  // namespace shardrun
