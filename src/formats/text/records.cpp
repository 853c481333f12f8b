#include "formats/text/records.hpp"

#include <boost/spirit/home/x3.hpp>

namespace shardrun::importing {
namespace {

namespace x3 = boost::spirit::x3;

constexpr Index stretch_bytes = 1 << 18;
constexpr Index max_record_bytes = 64 << 20;

bool is_padding(char letter) { return letter == ' ' || letter == '\t'; }

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

Index count_line_ends(std::string_view text) {
  Index count = 0;
  for (std::size_t at = 0; at < text.size(); ++at)
    count += text[at] == '\n' || (text[at] == '\r' && !text.substr(at).starts_with("\r\n")) ? 1 : 0;
  return count;
}

bool starts_comment(std::string_view text, const ImportOptions& options) {
  if (options.comment) return !options.comment->empty() && text.starts_with(*options.comment);
  if (!text.starts_with('#')) return false;
  // A spreadsheet writes these in place of a number.
  constexpr std::array errors{"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"};
  return std::ranges::none_of(errors, [&](const char* error) { return text.starts_with(error); });
}

// RFC 4180, with any delimiter and line end, and with padding. Returns the record's end, or null if a quote is open.
template <class Separator, class Padding, class Stop>
const char* parse_record(std::string_view text, Separator separator, Padding padding, Stop stop, Record& record) {
  bool is_open = false;
  std::string_view inside;
  const auto view = [](auto& match) { return std::string_view(x3::_attr(match).begin(), x3::_attr(match).end()); };
  const auto hold = [&](auto& match) { inside = view(match); };
  const auto add_bare = [&](auto& match) { record.cells.push_back(trimmed(view(match))); };
  const auto add_quoted = [&] {
    record.cells.push_back(trimmed(inside));
    record.inner_lines += count_line_ends(inside);
  };
  const auto line_end = x3::eol | x3::eoi;
  const auto closing = x3::lit('"') | x3::eoi[([&] { is_open = true; })];
  const auto quoted =
      '"' >> x3::raw[*(~x3::lit('"') | "\"\"")][hold] >> closing >> &(separator | (padding >> line_end));
  const auto cell = (quoted[add_quoted] | x3::raw[*(x3::char_ - stop - '\n' - '\r')][add_bare]);
  const char* at = text.data();
  x3::parse(at, at + text.size(), padding >> cell % separator >> padding >> line_end);
  return is_open ? nullptr : at;
}

const char* parse_record(std::string_view text, char delimiter, Record& record) {
  const auto space = x3::lit(' ') | '\t';
  if (delimiter == blank) return parse_record(text, +space >> !(x3::eol | x3::eoi), *space, space, record);
  const auto padding = *(space - delimiter);
  return parse_record(text, padding >> delimiter >> padding, padding, x3::lit(delimiter), record);
}

}  // namespace

Index Record::extent() const {
  return cells.rend() - std::find_if_not(cells.rbegin(), cells.rend(), std::mem_fn(&std::string_view::empty));
}

std::string_view Cursor::take_line() {
  const std::string_view taken = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(taken.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  ++line;
  return taken;
}

bool Cursor::take(Record& record, char delimiter, const ImportOptions& options) {
  if (text.empty()) return false;
  const std::string_view start(std::ranges::find_if_not(text, is_padding), text.end());
  record.line = line;
  record.cells.clear();
  record.is_comment = starts_comment(start, options);
  record.inner_lines = 0;
  if (record.is_comment) {
    record.text = trimmed(take_line());
    parse_record(record.text, delimiter, record);
    return true;
  }
  const char* end = parse_record(text, delimiter, record);
  if (end == nullptr) return false;
  record.text = text.substr(0, end - text.data());
  if (record.size() == 1 && record.cells.front().empty() && !start.starts_with('"')) record.cells.clear();
  text.remove_prefix(record.text.size());
  line += 1 + record.inner_lines;
  return true;
}

TextReader::TextReader(Source& source) : source_(source) {
  if (source.starts_with("\xef\xbb\xbf")) source.read(3);
  if (source.starts_with("\xff\xfe") || source.starts_with("\xfe\xff")) {
    auto* const opened = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(opened) == -1) throw failure("cannot read UTF-16: {}", system_reason());
    from_utf16_.reset(opened);
  }
}

std::string TextReader::read(Index bytes) {
  if (!from_utf16_) return source_.read(bytes);
  undecoded_ += source_.read(bytes);
  std::string text(2 * undecoded_.size(), '\0');
  char* from = undecoded_.data();
  char* to = text.data();
  std::size_t left = undecoded_.size();
  std::size_t room = text.size();
  iconv(from_utf16_.get(), &from, &left, &to, &room);
  if (left > 0 && room == text.size())
    throw bad_input("{} is not valid UTF-16 after line {}", source_.name(), cursor.line - 1);
  undecoded_.erase(0, undecoded_.size() - left);
  text.resize(text.size() - room);
  return text;
}

bool TextReader::extend() {
  const std::size_t held = cursor.text.size();
  buffer_.erase(0, whole_lines_end_ - held);
  for (whole_lines_end_ = held; whole_lines_end_ == held;) {
    if (std::ssize(buffer_) > max_record_bytes) {
      throw bad_input("{}, line {}: a row is longer than {} MiB, or a quote is never closed", source_.name(),
                      cursor.line, max_record_bytes >> 20);
    }
    // Doubling keeps the time linear, although an unfinished record is parsed again.
    const std::string more = read(std::max(stretch_bytes, std::ssize(buffer_)));
    buffer_ += more;
    if (const std::size_t zero = buffer_.find('\0'); zero != std::string::npos) {
      throw bad_input(
          "{} is not text: line {} holds a zero byte; Rodinia's binary files need --format rodinia, "
          "and the other commands read HDF5, netCDF, Parquet, safetensors and vectors without an import",
          source_.name(), cursor.line + count_line_ends(std::string_view(buffer_).substr(0, zero)));
    }
    if (more.empty()) {
      whole_lines_end_ = buffer_.size();
      break;
    }
    // A last CR may be half of a CRLF.
    const std::string_view settled(buffer_.data(), buffer_.size() - (buffer_.ends_with('\r') ? 1 : 0));
    whole_lines_end_ = std::max(held, settled.find_last_of("\r\n") + 1);
  }
  cursor.text = std::string_view(buffer_).substr(0, whole_lines_end_);
  return whole_lines_end_ > held;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t most = 60;
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  std::string shown(text.substr(0, most));
  std::ranges::replace_if(shown, [](unsigned char letter) { return letter < ' '; }, ' ');
  return fmt::format("'{}{}'", shown, text.size() > most ? "..." : "");
}

}  // namespace shardrun::importing
