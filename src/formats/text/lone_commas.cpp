#include "formats/text/lone_commas.hpp"

#include "formats/text/place.hpp"

namespace shardrun::importing {
namespace {

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

LoneCommas::LoneCommas(const std::string& file, const ImportOptions& options, const Dialect& dialect)
    : file_(file),
      may_be_decimal_(!options.delimiter && !options.decimal && dialect.delimiter == ',' && dialect.width == 2 &&
                      dialect.names.empty()) {}

void LoneCommas::read(const Record& row) {
  if (!may_be_decimal_) return;
  const std::string_view whole = row.cells[0];
  const std::string_view fraction = row.cells[1];
  const bool is_unpadded = fraction.data() == whole.data() + whole.size() + 1;
  may_be_decimal_ = is_unpadded && is_digits(whole.substr(whole.starts_with('-') ? 1 : 0)) && is_digits(fraction);
  if (!may_be_decimal_ || !doubt_.empty() || (whole != "-0" && (fraction.size() == 1 || fraction.front() != '0')))
    return;
  doubt_ = fmt::format(
      "{}, line {}, column 1: {} may be one number with a decimal comma (--decimal comma) or two "
      "columns (--delimiter ,); say which",
      file_, row.line, excerpt(row.text));
}

void LoneCommas::finish() const {
  if (may_be_decimal_ && !doubt_.empty()) throw Error(Exit::bad_input, doubt_);
}

}  // namespace shardrun::importing
