#include "report/axis.hpp"

#include <fmt/format.h>

namespace shardrun::report {
namespace {

constexpr Number margin = 0.04;
constexpr Number most_steps_from_zero = 1e5;

// 2.5e8, which is shorter than printf's 2.5e+08.
std::string scientific(Number value) {
  if (value == 0) return "0";
  const std::string text = fmt::format("{:.6e}", value);
  const std::size_t mark = text.find('e');
  return fmt::format("{}e{}", std::stod(text.substr(0, mark)), std::stoi(text.substr(mark + 1)));
}

}  // namespace

Axis Axis::around(std::string title, Extent values, bool is_whole) {
  if (values.is_empty()) values = {0, 1};
  const Number for_constant = std::max<Number>(std::abs(values.low) / 10, is_whole || values.low == 0 ? 1 : 0);
  // A smaller margin would vanish in rounding when it is added to an integer near 2^64.
  const Number least = 16 * std::numeric_limits<Number>::epsilon() * std::abs(values.middle());
  const Number room = std::max(least, values.span() > 0 ? margin * values.span() : for_constant);
  return {std::move(title), {values.low - room, values.high + room}, is_whole};
}

Axis Axis::from_zero(std::string title, Number most, bool is_whole) {
  return {std::move(title), {0, most > 0 ? most * (1 + margin) : 1}, is_whole};
}

Number round_step(Number least) {
  const Number power = std::pow(Number{10}, std::floor(std::log10(least)));
  for (const int multiple : {1, 2, 5}) {
    if (multiple * power >= least) return multiple * power;
  }
  return 10 * power;
}

Ticks ticks_of(const Axis& axis, int most) {
  if (axis.ticks) return axis.ticks(axis, most);
  const auto [low, high] = axis.extent;
  const Number step = round_step(std::max<Number>(axis.extent.span() / most, axis.is_whole ? 1 : 0));
  const Number first = std::ceil(low / step);
  const Number offset = std::abs(first) > most_steps_from_zero ? first : 0;  // in steps
  const Number largest = std::max(std::abs(low - offset * step), std::abs(high - offset * step));

  Ticks ticks{.title = axis.title};
  if (offset != 0) {
    const int digits = static_cast<int>(std::log10(std::abs(offset))) + 2;
    ticks.title += fmt::format(" {} {:.{}g}", offset > 0 ? "−" : "+", std::abs(offset * step), digits);
  }
  for (int i = 0; i <= most && (first + i) * step <= high; ++i) {
    const Number shown = (first - offset + i) * step;
    ticks.marks.push_back(
        {(first + i) * step, largest >= 1e6 || step < 5e-4 ? scientific(shown) : fmt::format("{:.7g}", shown)});
  }
  return ticks;
}

Ticks logarithmic_ticks(const Axis& axis, int most) {
  const auto [low, high] = axis.extent;
  if (axis.extent.span() < 1) {
    Ticks ticks = ticks_of({axis.title, {std::pow(Number{10}, low), std::pow(Number{10}, high)}}, most - 3);
    for (Tick& tick : ticks.marks) tick.value = std::log10(tick.value);
    return ticks;
  }
  const auto step = static_cast<int>(round_step(std::max<Number>(axis.extent.span() / most, 1)));
  const auto multiples = axis.extent.span() < 3 ? std::vector{1, 2, 5} : std::vector{1};
  Ticks ticks{.title = axis.title};
  for (int power = step * static_cast<int>(std::floor(low / step)); power <= high; power += step) {
    for (const int multiple : multiples) {
      const Number place = power + std::log10(static_cast<Number>(multiple));
      if (place < low || place > high) continue;
      ticks.marks.push_back({place, low > -4 && high < 5 ? fmt::format("{:g}", multiple * std::pow(10.0, power))
                                                         : fmt::format("{}e{}", multiple, power)});
    }
  }
  return ticks;
}

}  // namespace shardrun::report
