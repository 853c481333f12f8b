// A file that an input rests on, and its identity when the run first opened it.
#pragma once

#include <functional>

#include "core/error.hpp"
#include "storage/file.hpp"

namespace shardrun {

struct InputFile {
  std::string name;  // by which it is opened
  std::string path;  // absolute, with no links

  // A folder stands for all the files below it. It has their total size and latest time, and its other numbers are
  // digests of theirs, so it is as small for a million files as for one.
  bool is_folder = false;

  // These three make the fingerprint, which survives a move or a copy that keeps times.
  Index bytes = -1;  // if it is absent, as a job's output is before its step
  Index modified_nanoseconds = 0;
  std::uint32_t sample_checksum = 0;  // CRC-32 of a small file, or of blocks from all over a large one

  // These may differ between hosts, since each may have a copy of its own.
  std::uint64_t inode = 0;
  Index status_changed_nanoseconds = 0;
  std::uint64_t permissions = 0;  // a hash of the mode, the owner and the number of links
  std::uint64_t observer = 0;     // tells the rank that recorded all this from the others

  static InputFile of(const std::string& name, const File& opened);
  // Refuses anything but a regular file.
  static InputFile of(const std::string& name);
  // Calls visit(path from the folder) for each file.
  static InputFile of_folder(const std::string& name, const std::function<void(const std::string&)>& visit);
  static InputFile absent(const std::string& name);

  bool was_observed_here() const;

  // Both throw if the name no longer leads to the same, unmodified file.
  std::shared_ptr<const File> open() const;
  void require_unchanged() const;
  // A file of a folder, which is not open if there is none. Throws if it is later than all those that were there.
  File open_below(const std::string& key) const;

  Error changed(std::string_view how) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, path, is_folder, bytes, modified_nanoseconds, sample_checksum, inode, status_changed_nanoseconds,
            permissions, observer);
  }
};

using FileVisitor = std::function<void(const InputFile&)>;

// For reading. Anything else is refused, since opening a pipe would wait for its writer.
std::shared_ptr<const File> open_regular_file(const std::string& name);

}  // namespace shardrun
