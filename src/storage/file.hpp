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

  // Not open if there is no such file.
  static File if_present(std::string name, int flags);

  // A file with no name, which vanishes with the process.
  static File scratch(const std::filesystem::path& folder);

  // For reading. A table may have a thousand columns in one file, which must not take a thousand descriptors.
  static std::shared_ptr<const File> shared(const std::string& name);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  Index size() const;
  void truncate(Index bytes) const;
  void read(void* to, Index bytes, Index offset) const;
  void write(const void* from, Index bytes, Index offset) const;
  // The same under a byte-range lock. False, with nothing written, if the file system refuses the lock.
  bool write_locked(const void* from, Index bytes, Index offset) const;
  void start_writeback(Index bytes, Index offset) const;
  // Takes disk space for the whole file, so that a full disk shows before the work.
  void reserve() const;
  void sync() const;
  // Later reads come from the file system, and so see what other hosts have written.
  void drop_cached_pages() const;

  // False if another process has claimed the file. Where locks do not work, every claim succeeds.
  bool try_claim() const;
  // Whether `path` is a name of this very file.
  bool has_name(const std::filesystem::path& path) const;
  // Whether it has a second name, or is open in another process of this host.
  bool is_shared() const;
  bool is_on_nfs() const;
  // Zero if the file is gone.
  std::uint64_t inode() const;
  // A path that opens this file, whatever has become of its name.
  std::filesystem::path descriptor_path() const;
  const std::string& name() const { return name_; }

 private:
  int descriptor_for(Index bytes) const;
  bool lock(int command, short type, Index bytes, Index offset) const;
  void check(bool succeeded, const char* doing) const;

  int descriptor_ = -1;
  Index serial_ = 0;  // of a shared file
  std::string name_;
};

// Makes this host look `path` up anew. A network file system remembers for up to a minute that a name was absent, or
// which file it stood for, though another host has changed that.
void refresh_name(const std::filesystem::path& path);

}  // namespace shardrun
