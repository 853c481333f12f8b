#include "storage/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <mutex>

#include "core/error.hpp"

namespace shardrun {
namespace {

// This thread's second descriptor of a shared file; see File::descriptor_for().
thread_local File reopened;

}  // namespace

File::File(const std::filesystem::path& path, int flags, std::string name)
    : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0666)), name_(std::move(name)) {
  if (descriptor_ < 0)
    throw bad_input("cannot {} {}: {}", (flags & O_CREAT) != 0 ? "create" : "open", name_, system_reason());
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  std::swap(serial_, other.serial_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::if_present(std::string name, int flags) {
  File file;
  file.name_ = std::move(name);
  file.descriptor_ = ::open(file.name_.c_str(), flags | O_CLOEXEC);
  if (!file && errno != ENOENT) throw bad_input("cannot open {}: {}", file.name_, system_reason());
  return file;
}

File File::scratch(const std::filesystem::path& folder) {
  std::string path = folder / ".shardrun-XXXXXX";
  File file;
  file.name_ = "a scratch file in " + folder.string();
  file.descriptor_ = ::mkostemp(path.data(), O_CLOEXEC);
  file.check(file.descriptor_ >= 0, "create");
  ::unlink(path.c_str());
  return file;
}

std::shared_ptr<const File> File::shared(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const File>> files;
  const std::scoped_lock held(mutex);
  auto file = files[name].lock();
  if (file) return file;
  static Index opened = 0;
  // The names of files that have been closed since would pile up.
  if (opened % 256 == 0) std::erase_if(files, [](const auto& entry) { return entry.second.expired(); });
  File fresh(name, O_RDONLY, name);
  fresh.serial_ = ++opened;
  // The thread that lets go of the file may be a caller's, which outlives the run.
  const auto close = [](const File* last) {
    if (reopened.serial_ == last->serial_) reopened = File();
    delete last;
  };
  files[name] = file = std::shared_ptr<const File>(new File(std::move(fresh)), close);
  return file;
}

// Each read counts a reference to the open file, and threads that make short reads fight over that count. So a thread
// that goes on with them opens the file again for itself.
int File::descriptor_for(Index bytes) const {
  constexpr Index longest_short_read = 1 << 16;
  constexpr Index reads_before_opening = 256;
  thread_local std::pair<Index, Index> streak;  // a serial number, and its reads
  if (serial_ == 0 || bytes > longest_short_read) return descriptor_;
  if (streak.first != serial_) streak = {serial_, 0};
  if (reopened.serial_ != serial_ && ++streak.second == reads_before_opening) {
    static std::mutex mutex;
    const std::scoped_lock held(mutex);
    reopened = File();
    reopened.descriptor_ = ::open(descriptor_path().c_str(), O_RDONLY | O_CLOEXEC);
    reopened.serial_ = serial_;
    // Half of the descriptors are left for files that cannot do without.
    if (!reopened || reopened.descriptor_ > ::sysconf(_SC_OPEN_MAX) / 2) reopened = File();
  }
  return reopened.serial_ == serial_ ? reopened.descriptor_ : descriptor_;
}

void File::check(bool succeeded, const char* doing) const {
  if (!succeeded) throw failure("cannot {} {}: {}", doing, name_, system_reason());
}

Index File::size() const { return ::lseek(descriptor_, 0, SEEK_END); }

void File::truncate(Index bytes) const { check(::ftruncate(descriptor_, bytes) == 0, "write"); }

void File::read(void* to, Index bytes, Index offset) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t count = ::pread(descriptor_for(bytes), static_cast<char*>(to) + done, bytes - done, offset + done);
    if (count == 0) throw bad_input("{} is truncated: it ends before byte {}", name_, offset + bytes);
    check(count > 0 || errno == EINTR, "read");
    done += std::max<Index>(count, 0);
  }
}

void File::write(const void* from, Index bytes, Index offset) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t count = ::pwrite(descriptor_, static_cast<const char*>(from) + done, bytes - done, offset + done);
    check(count >= 0 || errno == EINTR, "write");
    done += std::max<Index>(count, 0);
  }
}

bool File::lock(int command, short type, Index bytes, Index offset) const {
  struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = bytes};
  return ::fcntl(descriptor_, command, &range) == 0;
}

bool File::write_locked(const void* from, Index bytes, Index offset) const {
  if (!lock(F_OFD_SETLKW, F_WRLCK, bytes, offset)) return false;
  write(from, bytes, offset);
  lock(F_OFD_SETLK, F_UNLCK, bytes, offset);
  return true;
}

void File::start_writeback(Index bytes, Index offset) const {
  ::sync_file_range(descriptor_, offset, bytes, SYNC_FILE_RANGE_WRITE);
}

void File::reserve() const {
  // File systems that cannot reserve space say so in many ways; Lustre has answered with errno 524.
  const bool is_reserved = ::fallocate(descriptor_, 0, 0, size()) == 0;
  check(is_reserved || (errno != ENOSPC && errno != EDQUOT && errno != EFBIG && errno != EIO), "find space for");
}

void File::sync() const { check(::fsync(descriptor_) == 0, "write"); }

void File::drop_cached_pages() const { ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED); }

bool File::try_claim() const {
  // The byte lies past any data, and so clear of write_locked().
  return lock(F_OFD_SETLK, F_WRLCK, 1, no_index - 1) || (errno != EAGAIN && errno != EACCES);
}

bool File::has_name(const std::filesystem::path& path) const {
  refresh_name(path);
  struct stat named{};
  return ::lstat(path.c_str(), &named) == 0 && named.st_ino == inode();
}

bool File::is_shared() const {
  if (struct stat status{}; ::fstat(descriptor_, &status) != 0 || status.st_nlink > 1) return true;
  // The kernel grants a write lease only to a file's sole user. NFS refuses it for other reasons too.
  if (is_on_nfs()) return false;
  ::fcntl(descriptor_, F_SETSIG, SIGURG);  // a broken lease would else send SIGIO, which kills
  if (::fcntl(descriptor_, F_SETLEASE, F_WRLCK) != 0) return errno == EAGAIN;
  ::fcntl(descriptor_, F_SETLEASE, F_UNLCK);
  return false;
}

bool File::is_on_nfs() const {
  struct statfs system{};
  return ::fstatfs(descriptor_, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
}

std::uint64_t File::inode() const {
  struct stat status{};
  return ::fstat(descriptor_, &status) == 0 ? status.st_ino : 0;
}

std::filesystem::path File::descriptor_path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

void refresh_name(const std::filesystem::path& path) {
  // NFS checks what it remembers of a folder when that is opened.
  const int folder = ::open((path.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) ::close(folder);
  // FUSE does so only for a name that is about to be created. A hard link to a folder always fails, but after that.
  std::ignore = ::link("/", path.c_str());
}

}  // namespace shardrun
