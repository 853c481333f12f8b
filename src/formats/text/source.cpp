#include "formats/text/source.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace shardrun::importing {

Source::Source(const std::string& path)
    : Source(path == "-" ? fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "rb") : std::fopen(path.c_str(), "rbe"),
             path == "-" ? "standard input" : path) {
  is_regular_file_ = path != "-" && std::filesystem::is_regular_file(path);
}

Source::Source(std::FILE* stream, std::string name) : stream_(stream, std::fclose), name_(std::move(name)) {
  if (!stream_) throw bad_input("cannot open {}: {}", name_, system_reason());
  append(start_, 16);
  if (start_.empty()) throw bad_input("{} is empty", name_);
}

void Source::append(std::string& to, Index bytes) {
  before_reading();
  const std::size_t held = to.size();
  to.resize(held + bytes);
  to.resize(held + std::fread(to.data() + held, 1, bytes, stream_.get()));
  if (std::ferror(stream_.get()) != 0) {
    throw Error(errno == EISDIR ? Exit::bad_input : Exit::failure,
                fmt::format("cannot read {}: {}", name_, system_reason()));
  }
}

std::string Source::read(Index bytes) {
  std::string text = start_.substr(std::min(position_, std::ssize(start_)), bytes);
  append(text, bytes - std::ssize(text));
  position_ += std::ssize(text);
  return text;
}

Source::Rest Source::rest(Index enough, const std::filesystem::path& folder) {
  if (is_regular_file_)
    return {File(name_, O_RDONLY, name_), position_, static_cast<Index>(std::filesystem::file_size(name_)) - position_};
  Rest copy{File::scratch(folder)};
  while (copy.bytes <= enough) {
    const std::string piece = read(1 << 18);
    if (piece.empty()) break;
    copy.file.write(piece.data(), std::ssize(piece), copy.bytes);
    copy.bytes += std::ssize(piece);
  }
  return copy;
}

}  // namespace shardrun::importing
