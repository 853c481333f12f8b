// A cell of a text file, for messages about it.
#pragma once

#include "formats/text/records.hpp"

namespace shardrun::importing {

struct Place {
  const std::string& file;
  const Record& record;
  Index column;  // counted from 0

  std::string_view text() const { return record.cells[column]; }

  // Lines and columns count from 1, as in an editor. `complaint` follows the cell's text.
  std::string describe(std::string_view complaint) const {
    return fmt::format("{}, line {}, column {}: {} {}", file, record.line, column + 1, excerpt(text()), complaint);
  }
  Error error(std::string_view complaint) const { return {Exit::bad_input, describe(complaint)}; }
};

}  // namespace shardrun::importing
