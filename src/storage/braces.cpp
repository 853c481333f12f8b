#include "storage/braces.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <optional>

namespace shardrun {
namespace {

using Visitor = std::function<void(const std::string&)>;

std::optional<std::uint64_t> number_in(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// False unless the text is FIRST..LAST. If either has a leading zero, all numbers have the same width.
bool visit_range(std::string_view text, const Visitor& visit) {
  const auto dots = text.find("..");
  if (dots == std::string_view::npos) return false;
  const std::string_view from = text.substr(0, dots);
  const std::string_view to = text.substr(dots + 2);
  const auto first = number_in(from);
  const auto last = number_in(to);
  if (!first || !last) return false;
  const auto is_padded = [](std::string_view digits) { return digits.size() > 1 && digits.front() == '0'; };
  const std::size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
  for (std::uint64_t number = *first;; number < *last ? ++number : --number) {
    visit(fmt::format("{:0{}}", number, width));
    if (number == *last) return true;
  }
}

// False unless the text has a comma.
bool visit_list(std::string_view text, const Visitor& visit) {
  if (text.find(',') == std::string_view::npos) return false;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find(',', at), text.size());
    visit(std::string(text.substr(at, end - at)));
    at = end + 1;
  }
  return true;
}

void expand_after(const std::string& start, std::string_view rest, const Visitor& visit) {
  for (auto close = rest.find('}'); close != std::string_view::npos; close = rest.find('}', close + 1)) {
    const auto open = rest.substr(0, close).find_last_of("{}");
    if (open == std::string_view::npos || rest[open] != '{') continue;
    const std::string_view inside = rest.substr(open + 1, close - open - 1);
    const Visitor go_on = [&](const std::string& choice) {
      expand_after(fmt::format("{}{}{}", start, rest.substr(0, open), choice), rest.substr(close + 1), visit);
    };
    if (visit_range(inside, go_on) || visit_list(inside, go_on)) return;
  }
  visit(start + std::string(rest));
}

}  // namespace

void for_each_expansion(const std::string& text, const Visitor& visit) { expand_after("", text, visit); }

}  // namespace shardrun
