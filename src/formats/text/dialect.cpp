#include "formats/text/dialect.hpp"

#include "formats/text/headings.hpp"

namespace shardrun::importing {
namespace {

constexpr std::size_t least_sample_lines = 4;
constexpr std::size_t enough_sample_bytes = 16 << 20;

// Excel's way to name the delimiter.
std::optional<char> take_sep_line(Cursor& cursor) {
  Cursor after = cursor;
  std::string_view line = after.take_line();
  if (line.size() == 7 && line.starts_with('"') && line.ends_with('"')) line = line.substr(1, 5);
  if (line.size() != 5 || !line.starts_with("sep=") || line.back() < '\t') return {};
  cursor = after;
  return line.back();
}

// Of the delimiters that split at least half of the rows, the one that yields the most numbers. Blanks come last,
// because they also pad cells and stand within text.
char choose_delimiter(const Cursor& cursor, const Request& request) {
  const bool comma_may_split = request.options.decimal != ',' || cursor.text.find('"') != std::string_view::npos;
  const Sample by_blanks(cursor, blank, request);
  char best = comma_may_split ? ',' : ';';
  if (2 * by_blanks.split_rows >= std::max<Index>(by_blanks.rows, 1)) best = blank;
  Index most = 0;
  for (const char delimiter : {';', '\t', ',', '|'}) {
    if (cursor.text.find(delimiter) == std::string_view::npos || (delimiter == ',' && !comma_may_split)) continue;
    const Sample sample(cursor, delimiter, request);
    if (sample.split_rows > 0 && 2 * sample.split_rows >= by_blanks.rows && sample.numbers > most) {
      best = delimiter;
      most = sample.numbers;
    }
  }
  return best;
}

}  // namespace

Dialect find_dialect(TextReader& reader, const std::string& file, const Request& request) {
  Cursor& cursor = reader.cursor;
  reader.extend();
  std::optional<char> delimiter = take_sep_line(cursor);
  while (cursor.line <= request.options.skip_lines && (!cursor.text.empty() || reader.extend())) cursor.take_line();
  while (cursor.text.size() < enough_sample_bytes && Sample(cursor, blank, request).lines.size() < least_sample_lines) {
    if (!reader.extend()) break;
  }
  if (request.options.delimiter) delimiter = request.options.delimiter;
  if (!delimiter) delimiter = choose_delimiter(cursor, request);
  return read_headings(Sample(cursor, *delimiter, request), *delimiter, file, request);
}

}  // namespace shardrun::importing
