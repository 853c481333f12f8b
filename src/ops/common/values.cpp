#include "ops/common/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <set>

namespace shardrun {
namespace {

// Returns the text after the number.
std::string_view parse_prefix(const std::string& text, long double& value) {
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || !is_finite(static_cast<double>(value))) throw BadValue("a number");
  return {rest, end};
}

}  // namespace

std::string BadValue::message(std::string_view name, std::string_view value) const {
  return fmt::format("{} is '{}', but must be {}", name, value, what());
}

std::vector<std::string> split_list(const std::string& text) {
  return text.empty() ? std::vector{text} : split(text, ',');
}

long double parse_number(const std::string& text) {
  long double value = 0;
  if (!parse_prefix(text, value).empty()) throw BadValue("a number");
  return value;
}

Index parse_count(const std::string& text, Index least, Index most) {
  const long double value = parse_number(text);
  if (value < least || value != std::trunc(value)) throw BadValue(fmt::format("a whole number of at least {}", least));
  if (value > most) throw BadValue(fmt::format("at most {}", most));
  return static_cast<Index>(value);
}

std::string parse_path(const std::string& text) { return text.empty() ? throw BadValue("a file name") : text; }

std::uint64_t parse_seed(const std::string& text) {
  const long double value = parse_number(text);
  if (value < 0 || value >= 0x1p64L || value != std::trunc(value)) throw BadValue("a whole number from 0 to 2^64 - 1");
  return static_cast<std::uint64_t>(value);
}

Index parse_size(const std::string& text, Index least) {
  long double value = 0;
  std::string unit(parse_prefix(text, value));
  std::erase(unit, ' ');
  std::ranges::transform(unit, unit.begin(), [](unsigned char letter) { return std::toupper(letter); });
  if (!unit.empty() && unit != "B") {
    const std::size_t power = std::string_view("KMGT").find(unit.front());
    const std::string suffix = unit.substr(1);
    if (power == std::string_view::npos || !(suffix.empty() || suffix == "IB" || suffix == "B"))
      throw BadValue("a size such as 256MiB or 8G");
    value *= std::pow(suffix == "B" ? 1000.0L : 1024.0L, static_cast<long double>(power + 1));
  }
  if (value < least) throw BadValue(fmt::format("at least {}MiB", least >> 20));
  return static_cast<Index>(std::min(value, 0x1p60L));
}

std::vector<long double> parse_value_set(const std::string& text) {
  std::set<long double> numbers;
  bool has_nan = false;
  for (const std::string& part : split_list(text)) {
    long double value = 0;
    const char* end = part.data() + part.size();
    const auto [rest, error] = std::from_chars(part.data(), end, value);
    if (error != std::errc{} || rest != end) throw BadValue("numbers with commas between them");
    if (std::isnan(value)) {
      has_nan = true;
    } else {
      numbers.insert(value + 0);  // -0 becomes 0
    }
  }
  std::vector<long double> values(numbers.begin(), numbers.end());
  if (has_nan) values.push_back(std::numeric_limits<long double>::quiet_NaN());
  return values;
}

Range parse_slice(const std::string& text) {
  const auto parts = split(text, ':');
  if (parts.empty() || parts.size() > 2) throw BadValue("A:B, counted from 0 with B excluded");
  const auto bound = [](const std::string& part, Index open) {
    return part.empty() ? open : parse_count(part, 0, max_elements);
  };
  const Index begin = bound(parts.front(), 0);
  const Range slice{begin, parts.size() == 1 ? begin + 1 : bound(parts.back(), no_index)};
  if (slice.size() < 0) throw BadValue("A:B, with A at most B");
  return slice;
}

std::size_t parse_name(const std::string& text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) throw BadValue(fmt::format("one of {}", fmt::join(names, ", ")));
  return found - names.begin();
}

}  // namespace shardrun
