// The start of a text file, from which its layout is judged.
#pragma once

#include "formats/text/cell.hpp"
#include "formats/text/import.hpp"
#include "formats/text/records.hpp"

namespace shardrun::importing {

struct Line : Record {
  std::vector<Cell::Kind> kinds;
  Index numbers = 0;
  Index reals = 0;
  Index kept_words = 0;  // cells in the kept columns that are neither numbers nor missing

  bool is_data() const { return numbers > 0 && kept_words == 0; }
  bool has_words() const { return std::ranges::count(kinds, Cell::text) > 0; }
  Cell::Kind kind_at(Index column) const { return column < size() ? kinds[column] : Cell::missing; }
};

// The first records that hold something, as one delimiter cuts them.
struct Sample {
  std::vector<Line> lines;
  Record top_comment;  // the last one above the lines
  Index numbers = 0;
  Index rows = 0;        // lines with a number
  Index split_rows = 0;  // and with several cells

  Sample(Cursor cursor, char delimiter, const Request& request);
};

}  // namespace shardrun::importing
