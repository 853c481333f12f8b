// The operators and functions that an expression can call.
#pragma once

#include <functional>

#include "array/expression/terms.hpp"

namespace shardrun::expression {

// When a result has the units of its arguments, provided that those agree.
enum class Units : std::uint8_t {
  never,
  if_all_have_them,  // as for a sum: a number that is added may well be a change of units
  but_for_numbers,   // as for a maximum
  of_branches,       // the same without the first argument
};

struct Function {
  std::size_t least_arguments = 1;
  std::size_t most_arguments = 1;
  std::function<Term(Terms& terms, std::span<const Term> arguments)> compile;
  Units units = Units::never;
};

// What --where makes of the values and the condition. No expression can spell its name.
inline constexpr const char* masking_function = "`where`";

// By their names, or by their signs.
const std::map<std::string, Function, std::less<>>& functions();

// The value of a name such as pi, unless the data has one of that name.
std::optional<Term> constant_named(std::string_view name, Terms& terms);

}  // namespace shardrun::expression
