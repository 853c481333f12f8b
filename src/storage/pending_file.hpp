// An output that appears under its name only when it is complete and synced.
//
// A lock keeps a second run out. Where locks do not work, the second run puts a draft of its own under the draft's
// name, and the first fails when it finds that out. So a draft is reached by its descriptor and never by its name.
#pragma once

#include <array>
#include <functional>

#include "storage/file.hpp"

namespace shardrun {

class PendingFile {
 public:
  // What becomes of a draft that an earlier run left behind. Some of that run's ranks may still have it open.
  enum class Leftover : std::uint8_t { replace, hold };

  // Claims a hidden file beside `target`.
  PendingFile(std::filesystem::path target, bool may_replace, Leftover leftover = Leftover::replace);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  // Where the output grows.
  static std::filesystem::path draft_of(const std::filesystem::path& target);
  // Where a file grows that is to replace a leftover draft.
  static std::filesystem::path successor_of(const std::filesystem::path& target);
  // All the names that the output has on its way.
  static std::array<std::filesystem::path, 3> hidden_names_of(const std::filesystem::path& target);

  // Throws what the constructor would about the name and the folder, and touches nothing.
  static void check(const std::filesystem::path& target, bool may_replace);

  // Throws if writing `target` would replace `input`, or change it if that is a folder.
  static void protect(const std::filesystem::path& target, const std::filesystem::path& input);

  // Throws if another run has taken the draft's name.
  void require_ownership() const;
  // Throws if publish() would refuse.
  void check_again() const;

  // A leftover that is held may only be read, until one of the next three calls has settled what becomes of it.
  const File& draft() const { return draft_; }
  void replace_leftover();
  void reuse_leftover() { holds_leftover_ = false; }
  void adopt_successor();
  // An empty file, for adopt_successor().
  const File& create_successor();

  // Whether the draft outlives this object, if it is not published.
  void keep_draft(bool keeps) { keeps_draft_ = keeps; }
  bool keeps_draft() const { return keeps_draft_; }

  // Gives the draft a name under which no other run takes it up, so that its last changes are this run's alone.
  void seal();
  void publish(const std::function<void()>& before_renaming = [] {});

 private:
  static std::filesystem::path sealed_of(const std::filesystem::path& target);

  File claim(const std::filesystem::path& path, int flags) const;
  void remove_abandoned(const std::filesystem::path& path) const;
  void rename(const std::filesystem::path& from, const std::filesystem::path& to) const;
  bool owns_draft() const;
  void discard() const;

  std::filesystem::path target_;
  bool may_replace_;
  bool holds_leftover_ = false;
  bool keeps_draft_ = false;
  std::filesystem::path draft_path_ = draft_of(target_);
  File draft_;
  std::uint64_t inode_ = 0;  // of the draft; some FUSE mounts answer fstat() by the name, whatever file has it now
  File successor_;
};

// Whether anything has this name now, be it a broken link or a file that another host has just made.
bool is_taken(const std::filesystem::path& path);

std::filesystem::path folder_of(const std::filesystem::path& path);

// A path in the same folder, whose name is that of `path` between two texts. A name that is too long is shortened.
std::filesystem::path beside(const std::filesystem::path& path, const char* prefix, const char* suffix);

}  // namespace shardrun
