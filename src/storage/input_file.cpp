#include "storage/input_file.hpp"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include <boost/container_hash/hash.hpp>
#include <optional>
#include <random>

#include "core/error.hpp"
#include "storage/file_status.hpp"

namespace shardrun {
namespace {

// Processes that a rank forks inherit it.
const std::uint64_t this_rank = std::uint64_t{std::random_device()()} << 32 | std::random_device()();

Index nanoseconds_of(const statx_timestamp& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

// All that is known without reading. Network file systems must ask their server, not their cache of attributes.
std::optional<InputFile> status_of(int descriptor, const char* name) {
  struct statx status{};
  if (statx(descriptor, name, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status) != 0) return {};
  return InputFile{.bytes = S_ISREG(status.stx_mode) ? static_cast<Index>(status.stx_size) : -1,
                   .modified_nanoseconds = nanoseconds_of(status.stx_mtime),
                   .inode = status.stx_ino,
                   .status_changed_nanoseconds = nanoseconds_of(status.stx_ctime),
                   .permissions = boost::hash_value(
                       std::array<std::uint32_t, 4>{status.stx_mode, status.stx_uid, status.stx_gid, status.stx_nlink}),
                   .observer = this_rank};
}

// Stored fingerprints hold it, so the choice of blocks must never change.
std::uint32_t sample_checksum_of(const File& file, Index bytes) {
  constexpr Index blocks = 16;
  constexpr Index block_bytes = 1024;
  std::array<std::byte, 64 << 10> sample;
  if (bytes <= std::ssize(sample)) {
    file.read(sample.data(), bytes, 0);
    return libdeflate_crc32(0, sample.data(), bytes);
  }
  for (Index block = 0; block < blocks; ++block) {
    const Index offset = block + 1 == blocks ? bytes - block_bytes : bytes / block_bytes * block / blocks * block_bytes;
    file.read(&sample[block * block_bytes], block_bytes, offset);
  }
  return libdeflate_crc32(0, sample.data(), blocks * block_bytes);
}

Error changed(const InputFile& file, std::string_view how) {
  return bad_input("{} changed during the run: {}; run again once nothing writes to it", file.name, how);
}

void compare(const InputFile& file, const std::optional<InputFile>& now) {
  if (!now) throw changed(file, fmt::format("it can no longer be opened ({})", system_reason()));
  if (now->bytes != file.bytes || now->modified_nanoseconds != file.modified_nanoseconds) {
    throw changed(file, file.was_observed_here() ? "its size or modification time is another"
                                                 : "its size or modification time is not the one another rank saw");
  }
  const bool has_same_inode = now->inode == file.inode;
  const bool has_same_status = now->status_changed_nanoseconds == file.status_changed_nanoseconds;
  if (has_same_inode && has_same_status) return;
  // A writer can put the modification time back, but not the time of the last change of status. Changes that leave the
  // content alone, such as chmod or a new hard link, move that time too.
  const bool is_explained = has_same_inode && now->permissions != file.permissions;
  if (file.was_observed_here() && !has_same_status && !is_explained)
    throw changed(file, "it was replaced or rewritten");
  if (sample_checksum_of(File(file.name, O_RDONLY, file.name), file.bytes) != file.sample_checksum)
    throw changed(file, "its content is another");
}

}  // namespace

std::shared_ptr<const File> open_regular_file(const std::string& name) {
  if (struct stat status{}; stat(name.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    throw bad_input("{} is not a regular file", name);
  return File::shared(name);
}

InputFile InputFile::of(const std::string& name, const File& opened) {
  auto file = status_of(opened.descriptor(), "");
  if (!file) throw bad_input("cannot open {}: {}", name, system_reason());
  std::error_code ignored;
  file->name = name;
  file->path = std::filesystem::canonical(name, ignored);
  file->sample_checksum = sample_checksum_of(opened, file->bytes);
  return std::move(*file);
}

InputFile InputFile::of(const std::string& name) { return of(name, *open_regular_file(name)); }

InputFile InputFile::absent(const std::string& name) { return {.name = name, .path = FileStatus::of(name).path}; }

bool InputFile::was_observed_here() const { return observer == this_rank; }

std::shared_ptr<const File> InputFile::open() const {
  // Looking first spares a wait for a pipe that has taken the name, and says why a file that is gone cannot be opened.
  require_unchanged();
  auto file = File::shared(name);
  compare(*this, status_of(file->descriptor(), ""));
  return file;
}

void InputFile::require_unchanged() const {
  if (bytes >= 0) compare(*this, status_of(AT_FDCWD, name.c_str()));
}

}  // namespace shardrun
