// Stands for files as they are now, so that a checkpoint or a result can tell whether it was made from them.
//
// It is two digests with a colon between them. The first covers names, sizes and modification times, and is all that
// version 1 of the stored formats has. The second covers every file behind the input, with some of its content.
#pragma once

#include "array/part.hpp"

namespace shardrun {

class Fingerprint {
 public:
  // Files are named from `folder`, so that both can move together. Without one, their names do not count.
  explicit Fingerprint(std::optional<std::filesystem::path> folder = {}) : folder_(std::move(folder)) {}

  void add_text(std::string_view text) { outline_ += text; }
  // It goes into the second digest, so what version 1 stored still matches.
  void add_text_since_version_1(std::string_view text) { contents_ += text; }
  void add_file(const InputFile& file);
  void add_files_of(const Part& part);

  std::string text() const;

  // Whether something that was stored with a fingerprint, of any version, belongs to the files as they are now.
  static bool matches(const std::string& stored, const std::string& current);

 private:
  void outline(const InputFile& file);
  void add_content(const InputFile& file);

  std::optional<std::filesystem::path> folder_;
  std::string outline_;
  std::string contents_;
  bool version_1_holds_ = true;
};

}  // namespace shardrun
