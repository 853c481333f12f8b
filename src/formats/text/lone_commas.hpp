// Without a header, `1,5` on every line is two columns of integers or one with decimal commas. This watches for the
// spellings that integers do not have.
#pragma once

#include "formats/text/dialect.hpp"

namespace shardrun::importing {

class LoneCommas {
 public:
  LoneCommas(const std::string& file, const ImportOptions& options, const Dialect& dialect);

  void read(const Record& row);
  // Whether every row so far could be one number.
  bool may_be_decimal() const { return may_be_decimal_; }
  // Refuses such a file if some row reads as two integers only with a stray zero, as 3,05 and -0,5 do.
  void finish() const;

 private:
  const std::string& file_;
  bool may_be_decimal_;
  std::string doubt_;
};

}  // namespace shardrun::importing
