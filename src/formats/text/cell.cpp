#include "formats/text/cell.hpp"

#include <cctype>
#include <cfenv>
#include <charconv>

namespace shardrun::importing {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool means_missing(std::string_view text) {
  constexpr std::array<std::string_view, 5> words{"na", "n/a", "#n/a", "<na>", "null"};
  return std::ranges::any_of(words, [&](std::string_view word) {
    return std::ranges::equal(word, text,
                              [](char lower, unsigned char letter) { return lower == std::tolower(letter); });
  });
}

// The nearest long doubles below and above the number's magnitude, which hold every 64-bit integer.
std::pair<long double, long double> bracket(std::string_view text) {
  take_sign(text);
  const std::string terminated(text);
  const auto rounded = [&](int direction) {
    std::fesetround(direction);
    const long double value = std::strtold(terminated.c_str(), nullptr);
    std::fesetround(FE_TONEAREST);
    return value;
  };
  return {rounded(FE_DOWNWARD), rounded(FE_UPWARD)};
}

Cell real_cell(double value) { return {Cell::real, bits_of(value)}; }

Cell prepare_for_integer(Cell cell, std::string_view text) {
  const double value = cell.as_real();
  // Float64 tells apart all numbers of 15 digits, short of underflow.
  const bool is_safe = text.size() <= 15 && std::abs(value) < 0x1p53 && (value != 0 || text.size() < 6);
  if (is_safe || !is_finite(value)) return cell;
  const auto [below, above] = bracket(text);
  if (below >= 0x1p64L) return cell;
  if (below != above || below != std::trunc(below)) return real_cell(0.5);  // refused as any fraction is
  return {std::signbit(value) ? Cell::negative : Cell::positive, static_cast<std::uint64_t>(below)};
}

// Only a double that lies halfway between two narrower floats can round wrongly. It moves a step towards the text.
Cell prepare_for_narrow_float(Type type, Cell cell, std::string_view text) {
  const double value = cell.as_real();
  if (cell.bits % (1U << 28) != 0 || !is_finite(value)) return cell;
  if (with_type(type, [&]<class T>(T) { return is_float_v<T> && static_cast<double>(static_cast<T>(value)) == value; }))
    return cell;
  const auto [below, above] = bracket(text);
  if (below < std::abs(value)) --cell.bits;
  if (above > std::abs(value)) ++cell.bits;
  return cell;
}

}  // namespace

bool take_sign(std::string_view& text) {
  constexpr std::string_view typeset_minus = "\u2212";
  if (text.starts_with(typeset_minus)) {
    text.remove_prefix(typeset_minus.size());
    return true;
  }
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  return is_negative;
}

Cell parse_cell(std::string_view text) {
  if (text.empty()) return {};
  std::string_view digits = text;
  const bool is_negative = take_sign(digits);
  if (digits.empty() || digits.front() == '-') return {Cell::text};
  const char* end = digits.data() + digits.size();

  const bool is_whole = std::ranges::all_of(digits, is_digit);
  std::uint64_t magnitude = 0;
  if (is_whole && std::from_chars(digits.begin(), end, magnitude).ec == std::errc{})
    return {is_negative ? Cell::negative : Cell::positive, magnitude};

  double value = 0;
  const auto [stop, error] = std::from_chars(digits.begin(), end, value);
  if (stop != end) return {means_missing(text) ? Cell::missing : Cell::text};
  if (error == std::errc::result_out_of_range) {
    value = std::strtod(std::string(digits).c_str(), nullptr);  // which tells underflow from overflow
    if (!is_finite(value)) return {Cell::too_large};
  }
  return {is_whole ? Cell::long_integer : Cell::real, bits_of(is_negative ? -value : value)};
}

bool fits_float64(Cell cell, std::string_view text) {
  if (cell.is_integer()) return cell.bits >> 53 == 0 || bit_width(cell.bits) - std::countr_zero(cell.bits) <= 53;
  const auto [below, above] = bracket(text);
  return below == above && below == std::abs(cell.as_real());
}

Cell prepare_for(Type type, Cell cell, std::string_view text) {
  if (cell.is_integer() || type == Type::f64) return cell;
  return is_float(type) ? prepare_for_narrow_float(type, cell, text) : prepare_for_integer(cell, text);
}

}  // namespace shardrun::importing
