#include "formats/text/decimal_mark.hpp"

namespace shardrun::importing {
namespace {

// Whether `mark` stands as it does in 12,345,678.
bool is_grouped(std::string_view whole, char mark) {
  take_sign(whole);
  if (whole.size() < 5 || whole.size() % 4 == 0 || whole.front() == '0') return false;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    const bool is_digit = whole[at] >= '0' && whole[at] <= '9';
    if ((whole.size() - at) % 4 == 0 ? whole[at] != mark : !is_digit) return false;
  }
  return true;
}

}  // namespace

Cell DecimalMark::parse(std::string_view text) {
  plain_ = text;
  if (given_ != ',') {
    const Cell cell = parse_cell(text);
    if (cell.kind != Cell::text) return cell;
  }
  if (text.ends_with(',')) return {Cell::text};
  rewritten_ = text;
  if (given_) {
    const char thousands = given_ == ',' ? '.' : ',';
    const std::size_t last = text.rfind(thousands);
    const std::string_view whole = text.substr(0, text.find(*given_));
    if (last != std::string_view::npos && (last > whole.size() || !is_grouped(whole, thousands))) return {Cell::text};
    std::erase(rewritten_, thousands);
  }
  std::ranges::replace(rewritten_, ',', '.');
  plain_ = rewritten_;
  return parse_cell(plain_);
}

Cell DecimalMark::read(const Place& place) {
  const std::string_view text = place.text();
  const Cell cell = parse(text);
  if (given_ || cell.kind != Cell::real) return cell;
  const char mark = plain_.data() == text.data() ? '.' : ',';
  if ((is_settled_ && mark == seen_) || text.find(mark) == std::string_view::npos) return cell;

  if (seen_ == 0) {
    seen_ = mark;
    seen_on_line_ = place.record.line;
    doubt_ = place.describe(
        "may have a decimal mark or a thousands mark; say which is the decimal mark "
        "with --decimal point or --decimal comma");
  }
  if (mark != seen_) {
    throw place.error(
        fmt::format("has a '{}', but line {} has a '{}'; if one separates thousands, name the decimal "
                    "mark with --decimal point or --decimal comma",
                    mark, seen_on_line_, seen_));
  }
  is_settled_ = (mark == '.' && delimiter_ != ';') || !is_grouped(text, mark);
  return cell;
}

void DecimalMark::finish() const {
  if (seen_ != 0 && !is_settled_) throw Error(Exit::bad_input, doubt_);
}

}  // namespace shardrun::importing
