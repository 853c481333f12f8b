#include "array/expression/functions.hpp"

#include <numbers>

namespace shardrun::expression {
namespace {

using Arguments = std::span<const Term>;
using Functions = std::map<std::string, Function, std::less<>>;

template <class Compile>
Function unary(Compile compile, Units units = Units::never) {
  return {1, 1, [=](Terms& terms, Arguments x) { return std::invoke(compile, terms, x[0]); }, units};
}

template <class Compile>
Function binary(Compile compile, Units units = Units::never) {
  return {2, 2, [=](Terms& terms, Arguments x) { return std::invoke(compile, terms, x[0], x[1]); }, units};
}

Function family(Term (Terms::*compile)(Op, const Term&, const Term&), Op op, Units units = Units::never) {
  return binary([=](Terms& terms, const Term& a, const Term& b) { return (terms.*compile)(op, a, b); }, units);
}

Function of_real(Op op) {
  return unary([=](Terms& terms, const Term& a) { return terms.of_reals(op, a); });
}

Function of_two_reals(Op op, Units units = Units::never) { return family(&Terms::of_reals, op, units); }

// An integer is whole already.
Function rounding(Op op) {
  return unary([=](Terms& terms, const Term& a) { return a.kind == Kind::real ? terms.of_reals(op, a) : a; },
               Units::but_for_numbers);
}

Function scaling(double factor) {
  return unary([=](Terms& terms, const Term& a) { return terms.of_reals(Op::multiply, a, terms.real(factor)); });
}

Function division(bool wants_remainder) {
  return binary(
      [=](Terms& terms, const Term& a, const Term& b) { return terms.floor_division(a, b, wants_remainder); });
}

Function extreme(bool wants_greater) {
  const auto compile = [=](Terms& terms, Arguments x) {
    Term result = x.front();
    for (const Term& next : x.subspan(1)) result = terms.extreme(result, next, wants_greater);
    return result;
  };
  return {2, most_characters, compile, Units::but_for_numbers};
}

// It passes over a NaN, unless both are.
Function extreme_number(bool wants_greater) {
  const auto compile = [=](Terms& terms, const Term& a, const Term& b) {
    const Term usual = terms.extreme(a, b, wants_greater);
    if (usual.kind != Kind::real) return usual;
    return terms.strictly_where(terms.is_nan(a), b, terms.strictly_where(terms.is_nan(b), a, usual));
  };
  return binary(compile, Units::but_for_numbers);
}

Function size_test(const char* relation) {
  return unary([=](Terms& terms, const Term& a) {
    return terms.compare(relation, terms.absolute(terms.as_real(a)), terms.real(infinity));
  });
}

Term sign_of(Terms& terms, const Term& a) {
  const Term zero = terms.whole(0);
  const Term sign = terms.arithmetic(Op::subtract, terms.compare(">", a, zero), terms.compare("<", a, zero));
  return a.kind == Kind::real ? terms.strictly_where(terms.is_nan(a), a, sign) : sign;
}

// NumPy's way: scale by a power of ten, round halves to even, and scale back.
Term round_to_decimals(Terms& terms, Arguments x) {
  const auto decimals = x.size() == 1 ? 0 : terms.constant_of(x[1]);
  if (!decimals || (x.size() > 1 && x[1].kind != Kind::whole) || std::abs(*decimals) > 22)
    throw terms.place.mistake("the decimals of round are a whole number from -22 to 22");
  const Term& a = x[0];
  if (a.kind != Kind::real && *decimals >= 0) return a;
  if (*decimals == 0) return terms.of_reals(Op::rint, a);
  const Term factor = terms.power(terms.real(10), terms.whole(std::abs(*decimals)));
  const auto [there, back] = *decimals > 0 ? std::pair(Op::multiply, Op::divide) : std::pair(Op::divide, Op::multiply);
  return terms.of_reals(back, terms.of_reals(Op::rint, terms.of_reals(there, a, factor)), factor);
}

Term clip(Terms& terms, Arguments x) { return terms.extreme(terms.extreme(x[0], x[1], true), x[2], false); }

Functions make_functions() {
  using enum Units;
  using std::numbers::pi;
  Functions all{
      {"+", family(&Terms::arithmetic, Op::add, if_all_have_them)},
      {"-", family(&Terms::arithmetic, Op::subtract, if_all_have_them)},
      {"*", family(&Terms::arithmetic, Op::multiply)},
      {"/", of_two_reals(Op::divide)},
      {"//", division(false)},
      {"%", division(true)},
      {"**", binary(&Terms::power)},
      {"&", family(&Terms::bitwise, Op::bit_and)},
      {"|", family(&Terms::bitwise, Op::bit_or)},
      {"^", family(&Terms::bitwise, Op::bit_xor)},
      {"~", unary(&Terms::invert)},
      {"<<", family(&Terms::shift, Op::shift_left)},
      {">>", family(&Terms::shift, Op::shift_right)},
      {"and", family(&Terms::logical, Op::bit_and)},
      {"or", family(&Terms::logical, Op::bit_or)},
      {"not", unary(&Terms::logical_not)},
      {"negative", unary(&Terms::negative, if_all_have_them)},
      {"positive", unary([](Terms&, const Term& a) { return a; }, if_all_have_them)},
      {"abs", unary(&Terms::absolute, if_all_have_them)},
      {"sign", unary(sign_of)},
      {"square", unary([](Terms& terms, const Term& a) { return terms.arithmetic(Op::multiply, a, a); })},
      {"hypot", of_two_reals(Op::hypot, if_all_have_them)},
      {"fmod", of_two_reals(Op::fmod)},
      {"copysign", of_two_reals(Op::copysign)},
      {"arctan2", of_two_reals(Op::arctan2)},
      {"arctan", unary([](Terms& terms, const Term& a) { return terms.of_reals(Op::arctan2, a, terms.real(1)); })},
      {"radians", scaling(pi / 180)},
      {"degrees", scaling(180 / pi)},
      {"floor", rounding(Op::floor)},
      {"ceil", rounding(Op::ceil)},
      {"trunc", rounding(Op::trunc)},
      {"rint", rounding(Op::rint)},
      {"round", {1, 2, round_to_decimals, but_for_numbers}},
      {"int", unary(&Terms::as_whole, if_all_have_them)},
      {"float", unary(&Terms::as_real, if_all_have_them)},
      {"minimum", extreme(false)},
      {"maximum", extreme(true)},
      {"fmin", extreme_number(false)},
      {"fmax", extreme_number(true)},
      {"clip", {3, 3, clip, but_for_numbers}},
      {"isnan", unary(&Terms::is_nan)},
      {"isinf", size_test("==")},
      {"isfinite", size_test("<")},
      {"where", {3, 3, [](Terms& terms, Arguments x) { return terms.where(x[0], x[1], x[2]); }, of_branches}},
      {masking_function, binary(&Terms::masked)}};

  using enum Op;
  constexpr std::pair<const char*, Op> of_one_real[] = {
      {"sqrt", sqrt},     {"cbrt", cbrt},     {"exp", exp},         {"exp2", exp2},       {"expm1", expm1},
      {"log", log},       {"log2", log2},     {"log10", log10},     {"log1p", log1p},     {"sin", sin},
      {"cos", cos},       {"tan", tan},       {"sinh", sinh},       {"cosh", cosh},       {"tanh", tanh},
      {"arcsin", arcsin}, {"arccos", arccos}, {"arcsinh", arcsinh}, {"arccosh", arccosh}, {"arctanh", arctanh}};
  for (const auto& [name, op] : of_one_real) all[name] = of_real(op);

  constexpr std::pair<const char*, const char*> other_names[] = {
      {"absolute", "abs"},    {"fabs", "abs"},        {"min", "minimum"},   {"max", "maximum"},
      {"power", "**"},        {"pow", "**"},          {"mod", "%"},         {"floor_divide", "//"},
      {"deg2rad", "radians"}, {"rad2deg", "degrees"}, {"asin", "arcsin"},   {"acos", "arccos"},
      {"atan", "arctan"},     {"atan2", "arctan2"},   {"asinh", "arcsinh"}, {"acosh", "arccosh"},
      {"atanh", "arctanh"},   {"logical_and", "and"}, {"logical_or", "or"}, {"logical_not", "not"}};
  for (const auto& [name, usual] : other_names) all[name] = all.at(usual);
  return all;
}

}  // namespace

const Functions& functions() {
  static const Functions all = make_functions();
  return all;
}

std::optional<Term> constant_named(std::string_view name, Terms& terms) {
  if (name == "pi" || name == "e") return terms.real(name == "pi" ? std::numbers::pi : std::numbers::e);
  if (name == "inf" || name == "nan") return terms.real(name == "inf" ? infinity : not_a_number);
  if (name == "True" || name == "False") return terms.truth(name == "True");
  return {};
}

}  // namespace shardrun::expression
