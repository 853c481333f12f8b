// A file that is replaced atomically, and carries a format version and a checksum.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>

namespace shardrun {

class CheckpointFile {
 public:
  // Says why the file cannot be used.
  struct Unusable : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  struct Contents {
    std::uint32_t version;  // of the format that they were written in
    std::string bytes;
  };

  explicit CheckpointFile(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }

  // Nothing if there is no file.
  std::optional<Contents> read() const;
  void write(const std::string& contents) const;
  // Returns the file's new name.
  std::filesystem::path set_aside() const;
  // Also what was set aside, and what a killed write left.
  void remove() const;

 private:
  std::filesystem::path aside() const;

  std::filesystem::path path_;
};

}  // namespace shardrun
