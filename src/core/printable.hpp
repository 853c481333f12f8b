// Names come from files and file systems, and a terminal would obey the control characters in them.
#pragma once

#include <fmt/format.h>

#include <bit>
#include <string>

namespace shardrun {

// The first character of some text that is not empty.
struct Utf8Character {
  std::size_t bytes = 1;
  char32_t code = 0;
  bool is_valid = false;  // otherwise it is one stray byte

  explicit Utf8Character(std::string_view text) : code(static_cast<unsigned char>(text.front())) {
    const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(code)));
    is_valid = length == 0;
    if (length < 2 || length > 4 || length > text.size()) return;
    char32_t decoded = code & (0x7f >> length);
    for (const unsigned char byte : text.substr(1, length - 1)) {
      if (byte >> 6 != 2) return;
      decoded = decoded << 6 | (byte & 0x3f);
    }
    const char32_t least = length == 2 ? 0x80 : (length == 3 ? 0x800 : 0x10000);
    if (decoded < least || decoded > 0x10ffff || (decoded >= 0xd800 && decoded < 0xe000)) return;
    bytes = length;
    code = decoded;
    is_valid = true;
  }

  // The last two ranges change the direction of the text around them.
  bool is_printable() const {
    return is_valid && code >= 0x20 && (code < 0x7f || code >= 0xa0) && (code < 0x202a || code > 0x202e) &&
           (code < 0x2066 || code > 0x2069);
  }
};

// Spells out control characters, other than those in `kept`, and bytes that are not UTF-8. JSON keeps its meaning,
// since the only ones that it leaves raw are spelt as it would spell them.
inline std::string printable(std::string_view text, std::string_view kept = "\n\t") {
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    const Utf8Character next(text);
    if (next.is_printable() || kept.find(text.front()) != std::string_view::npos) {
      shown += text.substr(0, next.bytes);
    } else if (const auto code = static_cast<unsigned>(next.code); next.is_valid && code >= 0x7f) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += fmt::format("\\x{:02x}", code);
    }
    text.remove_prefix(next.bytes);
  }
  return shown;
}

inline std::string printable_line(std::string_view text) { return printable(text, ""); }

}  // namespace shardrun
