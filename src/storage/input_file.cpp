#include "storage/input_file.hpp"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include <boost/container_hash/hash.hpp>
#include <map>
#include <optional>
#include <random>

#include "core/error.hpp"
#include "storage/file_status.hpp"
#include "storage/folder_walk.hpp"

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

// FNV-1a, with a last step that spreads the high bits. Stored fingerprints hold it, so it must never change.
std::uint64_t hash_of_entry(std::string_view key, std::initializer_list<std::uint64_t> numbers) {
  constexpr std::uint64_t prime = 0x100'0000'01b3;
  std::uint64_t hash = 0xcbf2'9ce4'8422'2325;
  for (const unsigned char letter : key) hash = (hash ^ letter) * prime;
  for (const std::uint64_t number : numbers) {
    for (int shift = 0; shift < 64; shift += 8) hash = (hash ^ (number >> shift & 0xff)) * prime;
  }
  return hash ^ hash >> 32;
}

// Digests are added up, so the order in which the file system lists a folder does not matter.
struct FolderSurvey {
  InputFile folder;
  std::pair<Index, std::string> last_touched;  // the time of a change of status, and the file's key

  FolderSurvey(const std::string& name, const std::function<void(const std::string&)>& visit)
      : folder{.name = name, .is_folder = true, .bytes = 0, .observer = this_rank} {
    // Some content is sampled too, from the files whose keys have the least hashes.
    constexpr std::size_t sampled_files = 8;
    std::map<std::uint64_t, std::string> sampled;
    for_each_file_below(name, [&](int parent, const char* entry, const std::string& key) {
      const auto file = status_of(parent, entry);
      if (!file) throw bad_input("cannot open {}/{}: {}", name, key, system_reason());
      if (file->bytes < 0) throw bad_input("{}/{} is not a regular file", name, key);
      add(key, *file);
      sampled.emplace(hash_of_entry(key, {0}), key);
      if (sampled.size() > sampled_files) sampled.erase(std::prev(sampled.end()));
      visit(key);
    });
    for (const auto& entry : sampled) {
      const auto file = open_regular_file(name + '/' + entry.second);
      folder.sample_checksum += sample_checksum_of(*file, file->size());
    }
  }

  void add(const std::string& key, const InputFile& file) {
    const auto hash_with = [&](auto... numbers) {
      return hash_of_entry(key, {static_cast<std::uint64_t>(numbers)...});
    };
    folder.bytes += std::min(file.bytes, no_index - folder.bytes);
    folder.modified_nanoseconds = std::max(folder.modified_nanoseconds, file.modified_nanoseconds);
    folder.sample_checksum += hash_with(file.bytes, file.modified_nanoseconds);
    folder.inode += hash_with(file.inode);
    folder.status_changed_nanoseconds ^= static_cast<Index>(hash_with(file.status_changed_nanoseconds));
    folder.permissions += hash_with(file.permissions);
    if (file.status_changed_nanoseconds > last_touched.first) last_touched = {file.status_changed_nanoseconds, key};
  }
};

// A writer can put the modification time back, but not the time of the last change of status. Changes that leave the
// content alone, such as chmod or a new hard link, move that time too.
bool was_rewritten(const InputFile& file, const InputFile& now) {
  const bool is_explained = now.inode == file.inode && now.permissions != file.permissions;
  return file.was_observed_here() && now.status_changed_nanoseconds != file.status_changed_nanoseconds && !is_explained;
}

void compare_folder(const InputFile& folder) {
  std::optional<FolderSurvey> survey;
  try {
    survey.emplace(folder.name, [](const std::string&) {});
  } catch (const Error& error) {
    throw folder.changed(error.what());
  }
  const InputFile& now = survey->folder;
  if (now.bytes < folder.bytes && now.modified_nanoseconds <= folder.modified_nanoseconds)
    throw folder.changed("some of its files are gone");
  if (now.bytes != folder.bytes || now.modified_nanoseconds != folder.modified_nanoseconds ||
      now.sample_checksum != folder.sample_checksum || was_rewritten(folder, now))
    throw folder.changed(
        fmt::format("its files are not the same, and the last one touched is {}", survey->last_touched.second));
}

void compare(const InputFile& file, const std::optional<InputFile>& now) {
  if (!now) throw file.changed(fmt::format("it can no longer be opened ({})", system_reason()));
  if (now->bytes != file.bytes || now->modified_nanoseconds != file.modified_nanoseconds) {
    throw file.changed(file.was_observed_here() ? "its size or modification time is another"
                                                : "its size or modification time is not the one another rank saw");
  }
  if (now->inode == file.inode && now->status_changed_nanoseconds == file.status_changed_nanoseconds) return;
  if (was_rewritten(file, *now)) throw file.changed("it was replaced or rewritten");
  if (sample_checksum_of(File(file.name, O_RDONLY, file.name), file.bytes) != file.sample_checksum)
    throw file.changed("its content is another");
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

InputFile InputFile::of_folder(const std::string& name, const std::function<void(const std::string&)>& visit) {
  InputFile folder = FolderSurvey(name, visit).folder;
  folder.path = FileStatus::of(name).path;
  return folder;
}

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
  if (bytes >= 0) is_folder ? compare_folder(*this) : compare(*this, status_of(AT_FDCWD, name.c_str()));
}

File InputFile::open_below(const std::string& key) const {
  // Without O_NONBLOCK, a pipe that has taken the name would make this wait for a writer.
  File file = File::if_present(name + '/' + key, O_RDONLY | O_NONBLOCK);
  const auto now = file ? status_of(file.descriptor(), "") : std::nullopt;
  if (now && (now->bytes < 0 || now->modified_nanoseconds > modified_nanoseconds))
    throw changed(fmt::format("its file {} is new or modified", key));
  return file;
}

Error InputFile::changed(std::string_view how) const {
  return bad_input("{} changed during the run: {}; run again once nothing writes to it", name, how);
}

}  // namespace shardrun
