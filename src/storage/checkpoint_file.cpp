#include "storage/checkpoint_file.hpp"

#include <fcntl.h>
#include <libdeflate.h>

#include <fstream>

#include "core/error.hpp"
#include "storage/pending_file.hpp"

namespace shardrun {
namespace {

namespace fs = std::filesystem;

// A release that changes what a checkpoint holds raises this, and goes on reading the earlier versions.
constexpr std::uint32_t format_version = 2;

struct Header {
  std::array<char, 20> magic = std::to_array("shardrun checkpoint");
  std::uint32_t version = format_version;
  std::uint32_t checksum = 0;  // of all that follows
};

std::uint32_t checksum_of(const std::string& contents) { return libdeflate_crc32(0, contents.data(), contents.size()); }

// A checkpoint that was cut short, even to nothing, counts as one too.
bool starts_as_checkpoint(const fs::path& path) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return false;
  auto start = Header{}.magic;
  std::ifstream file(path, std::ios::binary);
  if (!file) return false;
  file.read(start.data(), start.size());
  return start == Header{}.magic;
}

}  // namespace

std::optional<CheckpointFile::Contents> CheckpointFile::read() const {
  refresh_name(path_);  // the last run's root may have been on another host
  if (std::error_code absent; !fs::exists(path_, absent)) return {};
  const File file(path_, O_RDONLY | O_NONBLOCK, path_);
  Header header;
  constexpr Index header_bytes = sizeof(header);
  if (file.size() < header_bytes) throw Unusable("is damaged");
  file.read(&header, header_bytes, 0);
  if (header.magic != Header{}.magic) throw Unusable("is damaged");
  if (header.version < 1 || header.version > format_version)
    throw Unusable(
        fmt::format("has format version {}, and this program reads 1 to {}", header.version, format_version));
  std::string contents(file.size() - header_bytes, '\0');
  file.read(contents.data(), std::ssize(contents), header_bytes);
  if (checksum_of(contents) != header.checksum) throw Unusable("is damaged");
  return Contents{header.version, std::move(contents)};
}

void CheckpointFile::write(const std::string& contents) const {
  const Header header{.checksum = checksum_of(contents)};
  PendingFile pending(path_, true);
  pending.draft().write(&header, sizeof(header), 0);
  pending.draft().write(contents.data(), std::ssize(contents), sizeof(header));
  pending.publish();
}

// The first name that is free or holds an older checkpoint. Any other file may be someone's own.
fs::path CheckpointFile::aside() const {
  fs::path name = path_.string() + ".old";
  for (int number = 2; is_taken(name) && !starts_as_checkpoint(name); ++number)
    name = fmt::format("{}.old{}", path_.string(), number);
  return name;
}

fs::path CheckpointFile::set_aside() const {
  fs::path name = aside();
  fs::rename(path_, name);
  return name;
}

void CheckpointFile::remove() const {
  std::error_code absent;
  for (const fs::path& path : {path_, aside()}) fs::remove(path, absent);
  for (const fs::path& path : PendingFile::hidden_names_of(path_)) fs::remove(path, absent);
}

}  // namespace shardrun
