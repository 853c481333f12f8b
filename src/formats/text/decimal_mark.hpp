// Learns from the whole file whether its decimal mark is a point or a comma.
#pragma once

#include "formats/text/cell.hpp"
#include "formats/text/place.hpp"

namespace shardrun::importing {

class DecimalMark {
 public:
  DecimalMark(std::optional<char> given, char delimiter) : given_(given), delimiter_(delimiter) {}

  // Takes either mark unless one was given, and learns nothing.
  Cell parse(std::string_view text);
  // The text of the last cell, with a decimal point.
  std::string_view plain() const { return plain_; }

  // Also refuses a second kind of mark.
  Cell read(const Place& place);
  // Refuses a file in which every mark may separate thousands.
  void finish() const;

 private:
  std::optional<char> given_;
  char delimiter_;
  std::string rewritten_;
  std::string_view plain_;
  char seen_ = 0;
  Index seen_on_line_ = 0;
  bool is_settled_ = false;
  std::string doubt_;
};

}  // namespace shardrun::importing
