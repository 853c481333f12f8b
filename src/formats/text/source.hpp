// The bytes of a file or a pipe, read once from start to end.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>

#include "core/error.hpp"
#include "storage/file.hpp"

namespace shardrun::importing {

class Source {
 public:
  // "-" is standard input.
  explicit Source(const std::string& path);
  // Takes over `stream`.
  Source(std::FILE* stream, std::string name);

  const std::string& name() const { return name_; }
  bool starts_with(std::string_view magic) const { return start_.starts_with(magic); }

  // May throw, to stop a long import.
  std::function<void()> before_reading = [] {};

  // Gives fewer bytes only at the end.
  std::string read(Index bytes);

  struct Rest {
    File file;
    Index offset = 0;
    Index bytes = 0;
  };
  // What is still unread, for reading in any order. Of a pipe, little more than `enough` is copied to `folder`.
  Rest rest(Index enough, const std::filesystem::path& folder);

 private:
  void append(std::string& to, Index bytes);

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_;
  std::string name_;
  bool is_regular_file_ = false;
  std::string start_;
  Index position_ = 0;
};

}  // namespace shardrun::importing
