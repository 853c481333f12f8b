#include "formats/attribute_reader.hpp"

#include <charconv>

namespace shardrun {

bool append_numbers(std::string_view text, AttributeNumbers& numbers) {
  numbers.is_spelled_as_float |= text.find_first_of(".eEfF") != std::string_view::npos;
  constexpr const char* separators = " \t\r\n,;[]()";
  for (auto at = text.find_first_not_of(separators); at != std::string_view::npos;
       at = text.find_first_not_of(separators)) {
    text.remove_prefix(at);
    const std::string_view word = text.substr(0, text.find_first_of(separators));
    const char* end = word.data() + word.size();
    const auto [rest, error] =
        std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, numbers.values.emplace_back());
    if (error != std::errc{} || std::string_view(rest, end).find_first_not_of("bBsSlLuUfFdD") != std::string_view::npos)
      return false;
    text.remove_prefix(word.size());
  }
  return true;
}

}  // namespace shardrun
