// A file that threads read and write at offsets.
#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "kernels/portable.hpp"

namespace shardrun {

class File {
 public:
  File() = default;
  // `flags` are those of open(2). Messages call the file `name`.
  File(const std::filesystem::path& path, int flags, std::string name);
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  // A file with no name, which vanishes with the process.
  static File scratch(const std::filesystem::path& folder);

  // For reading. A table may have a thousand columns in one file, which must not take a thousand descriptors.
  static std::shared_ptr<const File> shared(const std::string& name);

  explicit operator bool() const { return descriptor_ >= 0; }

  Index size() const;
  void truncate(Index bytes) const;
  void read(void* to, Index bytes, Index offset) const;
  void write(const void* from, Index bytes, Index offset) const;
  // For a file that other hosts write too: NFS keeps neighbouring writes apart only under a lock.
  void write_locked(const void* from, Index bytes, Index offset) const;
  void start_writeback(Index bytes, Index offset) const;
  // Takes disk space for the whole file, so that a full disk shows before the work.
  void reserve() const;
  void sync() const;

  // Claims the file that `path` names against other processes. False if one has it, or has just renamed it.
  bool try_claim(const std::filesystem::path& path) const;

 private:
  int descriptor_for(Index bytes) const;
  bool lock(int command, short type, Index bytes, Index offset) const;
  void check(bool succeeded, const char* doing) const;

  int descriptor_ = -1;
  Index serial_ = 0;  // of a shared file
  std::string name_;
};

}  // namespace shardrun
