// A file in a plain format, whose header has been read and checked against its size.
#pragma once

#include "array/part.hpp"
#include "formats/plain/variable.hpp"

namespace shardrun::plain {

class PlainFile {
 public:
  // Nothing if the file is in no plain format.
  static std::optional<PlainFile> of(std::shared_ptr<const File> file);

  const std::vector<Variable>& variables() const { return variables_; }

  Part part_of(const Variable& variable, const ReadOptions& options) const;
  // `path` may be empty if the file holds one numeric array. An error lists what could have been meant.
  Part part_at(const std::string& path, const ReadOptions& options) const;

 private:
  std::shared_ptr<const File> file_;
  InputFile identity_;
  std::vector<Variable> variables_;
};

}  // namespace shardrun::plain
