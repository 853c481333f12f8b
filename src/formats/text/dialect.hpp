// Works out from the first lines how a text file is laid out.
#pragma once

#include "formats/text/import.hpp"
#include "formats/text/records.hpp"

namespace shardrun::importing {

struct Dialect {
  char delimiter = ',';
  Index width = 0;
  std::vector<std::string> names;  // one for each column, or none
  Index title_lines = 0;
  Index last_heading_line = 0;    // rows and comments follow it
  bool is_double_spaced = false;  // none of the first rows directly follows another
};

// Moves the reader only past --skip-lines and a `sep=` line.
Dialect find_dialect(TextReader& reader, const std::string& file, const Request& request);

}  // namespace shardrun::importing
