// An HDF5 file that is open for reading.
#pragma once

#include "formats/hdf5/file_format.hpp"
#include "storage/input_file.hpp"

namespace shardrun::h5 {

class OpenFile {
  std::shared_ptr<const File> file_;
  InputFile identity_;  // taken before the library reads anything, so that no change slips in between
  FormatReader format_;
  Handle id_;

 public:
  // An error says what the file is instead, and what to do about it.
  explicit OpenFile(const std::string& name);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  hid_t id() const { return id_; }
  const std::string& name() const { return identity_.name; }
  const InputFile& identity() const { return identity_; }
  const FormatReader& format() const { return format_; }

  // The library would keep tens of megabytes of an index of chunks that is read from end to end.
  void shrink_metadata_cache() const;
};

}  // namespace shardrun::h5
