#include "array/fingerprint.hpp"

namespace shardrun {
namespace {

// The release that wrote version 1 read virtual sources as fill values once it had run out of descriptors.
constexpr Index most_sources_in_version_1 = 1000;

}  // namespace

// Stored fingerprints were made from these texts, so they must never change.
void Fingerprint::outline(const InputFile& file) {
  const std::string facts = fmt::format("{} {}", file.bytes, file.modified_nanoseconds);
  if (folder_) {
    outline_ += fmt::format("\n{} {}", facts, std::filesystem::path(file.path).lexically_relative(*folder_).string());
  } else {
    outline_ += facts + '\n';
  }
}

void Fingerprint::add_content(const InputFile& file) {
  fmt::format_to(std::back_inserter(contents_), "{} {} {}\n", file.bytes, file.modified_nanoseconds,
                 file.sample_checksum);
}

void Fingerprint::add_file(const InputFile& file) {
  outline(file);
  add_content(file);
}

void Fingerprint::add_files_of(const Part& part) {
  const auto outline_array = [&](const StoredArray& array) {
    outline(array.files.front());
    std::ranges::for_each(std::span(array.files).subspan(array.holder), std::bind_front(&Fingerprint::outline, this));
    // The outline does not vouch for the middle of a chain of links.
    version_1_holds_ &= array.holder <= 1;
  };
  outline_array(part.stored);
  for (const StoredArray& source : part.stored.sources) outline_array(source);
  part.for_each_file(std::bind_front(&Fingerprint::add_content, this));
  // What was computed from other values than are read now must be computed again.
  version_1_holds_ &= !part.stored.conventions.extends_version_1 && !part.mask && part.padding() == 0 &&
                      part.stored.sources.size() <= most_sources_in_version_1;
}

std::string Fingerprint::text() const {
  return fmt::format("{}:{}", digest_of(version_1_holds_ ? outline_ : digest_of(outline_)), digest_of(contents_));
}

bool Fingerprint::matches(const std::string& stored, const std::string& current) {
  return stored == current || (!stored.empty() && stored == current.substr(0, current.find(':')));
}

}  // namespace shardrun
