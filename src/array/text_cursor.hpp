// Takes words and numbers from the front of a short text, such as a file's units.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace shardrun {

class TextCursor {
 public:
  explicit TextCursor(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool is_at_end() const { return rest_.empty(); }
  bool is_at_digit() const { return !rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_.front())) != 0; }

  bool take(std::string_view text) { return rest_.starts_with(text) && !take_first(text.size()).empty(); }
  bool take_one_of(std::string_view characters) {
    return !rest_.empty() && characters.find(rest_.front()) != std::string_view::npos && !take_first(1).empty();
  }
  std::string_view take_all_of(std::string_view characters) { return take_first(rest_.find_first_not_of(characters)); }
  std::string_view take_until(std::string_view characters) { return take_first(rest_.find_first_of(characters)); }
  std::string_view take_digits() { return take_all_of("0123456789"); }
  bool skip_spaces() { return !take_all_of(" \t").empty(); }

  std::string_view take_first(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

 private:
  std::string_view rest_;
};

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

}  // namespace shardrun
