// Widens tiles of any stored type to a kernel type.
#pragma once

#include "kernels/output.hpp"
#include "kernels/view.hpp"

namespace shardrun::elementwise {

template <class From, class To>
SHARDRUN_HD To converted(From value, Missing missing) {
  const auto result = static_cast<To>(static_cast<Arithmetic<From>>(value));  // NOLINT(bugprone-signed-char-misuse)
  if constexpr (is_float_v<From>) {
    // No other NaN may come to look like the reserved one.
    if (std::isnan(result)) return missing.is(value) ? Missing::reserved_nan<To>() : fill_value<To>();
  } else if constexpr (is_float_v<To>) {
    if (missing.is(value)) return Missing::reserved_nan<To>();
  }
  return result;
}

// Only a 64-bit integer can be too precise for the type that it is converted to.
template <class From, class To, class Loops>
void convert_values(Loops& loops, const View& from, const Output& out) {
  const From* values = from.as<From>();
  const Missing missing = from.missing;
  loops.for_each(from.size(), [=] SHARDRUN_HD(Index i) {
    const To result = converted<From, To>(values[i], missing);
    out.as<To>()[i] = result;
    if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
      const bool in_range = result < static_cast<To>(std::numeric_limits<From>::max());
      if (!missing.is(values[i]) && !(in_range && static_cast<From>(result) == values[i]))
        out.refuse(i, Fault::inexact);
    }
  });
}

// Widens a tile to a kernel type. Returns what stands for a missing value there.
template <class From, class To, class Loops>
Missing convert(Loops& loops, const View& from, const Output& out) {
  constexpr bool widens = is_float_v<To> ? sizeof(To) == 8 || sizeof(From) < 4 : !is_float_v<From> && sizeof(From) < 8;
  if constexpr (widens) {
    convert_values<From, To>(loops, from, out);
    if (from.missing.declared) return Missing::as(converted<From, To>(from.missing.value<From>(), from.missing));
  }
  return {};
}

}  // namespace shardrun::elementwise
