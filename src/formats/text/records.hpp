// Cuts text into records of cells.
#pragma once

#include <iconv.h>

#include "formats/text/options.hpp"
#include "formats/text/source.hpp"

namespace shardrun::importing {

struct Record {
  Index line = 0;         // counted from 1
  Index inner_lines = 0;  // line ends within quotes
  std::string_view text;
  bool is_comment = false;
  std::vector<std::string_view> cells;  // without padding or outer quotes; none for a blank line

  Index size() const { return std::ssize(cells); }
  // The number of cells up to the last that holds something.
  Index extent() const;
  bool fits(Index width) const { return size() == width || (size() > width && extent() <= width); }
};

// Whole lines that are in memory. A copy looks ahead without moving the original.
struct Cursor {
  std::string_view text;
  Index line = 1;

  std::string_view take_line();
  // False at the end of the text, or at a record whose quote is still open there.
  bool take(Record& record, char delimiter, const ImportOptions& options);
};

// The source as UTF-8, a stretch at a time.
class TextReader {
 public:
  explicit TextReader(Source& source);

  Cursor cursor;

  // Adds lines to the cursor's text, which ends the life of earlier records. False at the end of the source.
  bool extend();

 private:
  std::string read(Index bytes);

  Source& source_;
  std::unique_ptr<void, int (*)(iconv_t)> from_utf16_{nullptr, iconv_close};
  std::string undecoded_;
  std::string buffer_;
  std::size_t whole_lines_end_ = 0;
};

// Text from the file, made short and printable for a message.
std::string excerpt(std::string_view text);

}  // namespace shardrun::importing
