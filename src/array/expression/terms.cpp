#include "array/expression/terms.hpp"

#include <charconv>

namespace shardrun::expression {
namespace {

using Id = Graph::Id;

constexpr Id never = Graph::zero;
constexpr long double greatest_signed = 0x1p63L - 1;
constexpr long double greatest_unsigned = 0x1p64L - 1;

bool has_reals(const Term& a, const Term& b) { return a.kind == Kind::real || b.kind == Kind::real; }

// As in NumPy, an unsigned operand gives an unsigned result, unless the other may be negative.
Domain room_for(const Domain& a, const Domain& b) {
  if ((a.is_unsigned() || b.is_unsigned()) && a.least >= 0 && b.least >= 0) return Domain::of(Type::u64);
  return Domain::of(Type::i64);
}

std::string overflow_of(const Domain& room) {
  return fmt::format("there is an integer overflow beyond {}", name_of(room.result_type()));
}

}  // namespace

Domain Domain::of(Type type) {
  if (is_float(type)) return {};
  const long double count = std::ldexp(1.0L, static_cast<int>(8 * size_of(type)));
  const long double least = shardrun::is_unsigned(type) ? 0 : -count / 2;
  return {Kind::whole, least, least + count - 1};
}

Type Domain::result_type() const {
  if (kind == Kind::whole) return is_unsigned() ? Type::u64 : Type::i64;
  return kind == Kind::truth ? Type::i8 : Type::f64;
}

Term Terms::whole(long double value) {
  const Word word = value < 0 ? word_of(static_cast<Index>(value)) : static_cast<Word>(value);
  return {{Kind::whole, value, value}, graph.constant(word)};
}

Term Terms::number(const std::string& text) {
  const char* end = text.data() + text.size();
  const bool is_hexadecimal = text.starts_with("0x");
  if (!is_hexadecimal && text.find_first_of(".eE") != std::string::npos) {
    double value = 0;
    if (std::from_chars(text.data(), end, value).ec != std::errc()) throw place.mistake("float64 cannot hold this");
    return real(value);
  }
  Word value = 0;
  if (std::from_chars(text.data() + (is_hexadecimal ? 2 : 0), end, value, is_hexadecimal ? 16 : 10).ec != std::errc())
    throw place.mistake("an integer has 64 bits at most; a float64 is written with a point or an exponent");
  return whole(static_cast<long double>(value));
}

std::optional<long double> Terms::constant_of(const Term& term) const {
  const auto word = graph.constant_of(term.value);
  if (!word) return {};
  if (term.kind == Kind::real) return same_bits<double>(*word);
  return term.is_unsigned() ? static_cast<long double>(*word) : static_cast<long double>(static_cast<Index>(*word));
}

Term Terms::result_of(Domain domain, Id value, const Term& a, const Term& b) {
  Term result{domain, value, graph.make(Op::bit_or, a.missing, b.missing), first_of(a.fault, b.fault)};
  if (const auto known = constant_of(result); known && domain.kind == Kind::whole)
    result.least = result.greatest = *known;
  return result;
}

Term Terms::missing_where(Id condition, Term a) {
  a.missing = graph.make(Op::bit_or, a.missing, condition);
  return a;
}

Term Terms::refused_where(Id condition, Term a, std::string cause) {
  if (condition == never) return a;
  faults.push_back({std::move(cause), place});
  const Id number = graph.make(Op::select, a.missing, never, graph.constant(faults.size()));
  a.fault = graph.make(Op::first_fault, a.fault, condition, number);
  return a;
}

Term Terms::as_real(const Term& a) {
  if (a.kind == Kind::real) return a;
  return result_of({}, graph.make(a.is_unsigned() ? Op::from_unsigned : Op::from_signed, a.value), a, a);
}

Term Terms::as_truth(const Term& a) { return a.kind == Kind::truth ? a : compare("!=", a, whole(0)); }

Term Terms::as_whole(const Term& a) {
  if (a.kind != Kind::real) return result_of({Kind::whole, a.least, a.greatest}, a.value, a, a);
  const Term fits = logical(Op::bit_and, compare(">=", a, real(-0x1p63)), compare("<", a, real(0x1p63)));
  return refused_where(logical_not(fits).value,
                       result_of(Domain::of(Type::i64), graph.make(Op::to_signed, a.value), a, a),
                       "the value is NaN or overflows int64");
}

Term Terms::of_reals(Op op, const Term& a) { return result_of({}, graph.make(op, as_real(a).value), a, a); }

Term Terms::of_reals(Op op, const Term& a, const Term& b) {
  return result_of({}, graph.make(op, as_real(a).value, as_real(b).value), a, b);
}

Term Terms::checked(std::initializer_list<long double> bounds, Id value, const Term& estimate, const Term& a,
                    const Term& b, std::optional<Id> has_wrapped_if_signed) {
  const auto [least, greatest] = std::minmax(bounds);
  const Domain room = greatest > greatest_signed ? room_for(a, b) : Domain::of(Type::i64);
  const Domain domain{Kind::whole, std::clamp(least, room.least, room.greatest),
                      std::clamp(greatest, room.least, room.greatest)};
  const Term result = result_of(domain, value, a, b);
  if (domain.least == least && domain.greatest == greatest) return result;
  const Id has_wrapped = has_wrapped_if_signed && !a.is_unsigned() && !b.is_unsigned()
                             ? *has_wrapped_if_signed
                             : graph.make(Op::has_wrapped, as_real(result).value, estimate.value);
  return refused_where(has_wrapped, result, overflow_of(room));
}

Term Terms::arithmetic(Op op, const Term& a, const Term& b) {
  const Term estimate = of_reals(op, a, b);
  if (has_reals(a, b)) return estimate;
  if (op == Op::add) {
    const Id sum = graph.make(Op::add_whole, a.value, b.value);
    return checked({a.least + b.least, a.greatest + b.greatest}, sum, estimate, a, b,
                   graph.make(Op::sum_wrapped, sum, a.value, b.value));
  }
  if (op == Op::subtract) {
    const Id difference = graph.make(Op::subtract_whole, a.value, b.value);
    return checked({a.least - b.greatest, a.greatest - b.least}, difference, estimate, a, b,
                   graph.make(Op::sum_wrapped, a.value, difference, b.value));
  }
  const Id product = graph.make(Op::multiply_whole, a.value, b.value);
  return checked({a.least * b.least, a.least * b.greatest, a.greatest * b.least, a.greatest * b.greatest}, product,
                 estimate, a, b, graph.make(Op::product_wrapped, product, a.value, b.value));
}

Term Terms::negative(const Term& a) { return arithmetic(Op::multiply, a, whole(-1)); }

Term Terms::absolute(const Term& a) {
  if (a.kind == Kind::real) return result_of({}, graph.make(Op::bit_and, a.value, graph.constant(~Word{0} >> 1)), a, a);
  if (a.least >= 0) return a;
  Term result = where(compare("<", a, whole(0)), negative(a), a);
  result.least = 0;
  return result;
}

// NumPy's steps, which give the remainder the divisor's sign and a zero the sign that true division would.
Term Terms::floor_division_of_reals(const Term& a, const Term& b, bool wants_remainder) {
  const Term zero = real(0);
  const Term rest = of_reals(Op::fmod, a, b);
  const Term has_rest = compare("!=", rest, zero);
  const Term went_up =
      logical(Op::bit_and, has_rest, bitwise(Op::bit_xor, compare("<", b, zero), compare("<", rest, zero)));
  if (wants_remainder)
    return strictly_where(went_up, of_reals(Op::add, rest, b),
                          strictly_where(has_rest, rest, of_reals(Op::copysign, zero, b)));
  const Term ratio = of_reals(Op::divide, a, b);
  const Term near = of_reals(Op::subtract, of_reals(Op::divide, of_reals(Op::subtract, a, rest), b), went_up);
  const Term below = of_reals(Op::floor, near);
  const Term nearest = of_reals(Op::add, below, compare(">", of_reals(Op::subtract, near, below), real(0.5)));
  return strictly_where(compare("==", b, zero), ratio, of_reals(Op::copysign, nearest, ratio));
}

Term Terms::floor_division(const Term& a, const Term& b, bool wants_remainder) {
  if (has_reals(a, b)) return floor_division_of_reals(as_real(a), as_real(b), wants_remainder);
  const Term divisor = refused_where(b.may_be(0) ? is_equal(b, whole(0)) : never, missing_where(a.missing, b),
                                     "there is an integer division by zero");
  const Id value = graph.make(wants_remainder ? Op::modulo_whole : Op::divide_whole, a.value, b.value,
                              graph.constant((a.is_unsigned() ? 1 : 0) | (b.is_unsigned() ? 2 : 0)));
  if (wants_remainder)
    return result_of({Kind::whole, std::min(b.least + 1, 0.0L), std::max(b.greatest - 1, 0.0L)}, value, a, divisor);
  const Term estimate = of_reals(Op::divide, a, b);
  if (b.least < 0) return checked({a.least, a.greatest, -a.least, -a.greatest, -1, 0}, value, estimate, a, divisor);
  // Dividing by a power of two keeps the bounds exact.
  const long double at_least = std::ldexp(1.0L, std::ilogb(std::max(b.least, 1.0L)));
  return result_of(
      {Kind::whole, std::min(std::floor(a.least / at_least), 0.0L), std::max(std::floor(a.greatest / at_least), 0.0L)},
      value, a, divisor);
}

Term Terms::power(const Term& a, const Term& b) {
  const auto exponent = constant_of(b);
  const Term base = has_reals(a, b) ? as_real(a) : a;
  const auto with_exponent = [&](const Term& result) { return result_of(result, result.value, result, b); };
  // NumPy takes the same three short cuts.
  if (exponent == 2) return with_exponent(arithmetic(Op::multiply, base, base));
  if (exponent == 0.5) return with_exponent(of_reals(Op::sqrt, a));
  if (exponent == -1) return with_exponent(of_reals(Op::divide, real(1), a));
  const Term estimate = of_reals(Op::power, a, b);
  if (has_reals(a, b) || (exponent && *exponent < 0)) return estimate;
  long double most = 1;
  for (int i = 0; i < std::min(b.greatest, 65.0L); ++i) most *= std::max({-a.least, a.greatest, 1.0L});
  const Term count = refused_where(is_negative(b), missing_where(a.missing, b),
                                   "an integer has a negative exponent; float() around the base gives the fraction");
  return checked({a.least < 0 ? -most : 0, most}, graph.make(Op::power_whole, a.value, b.value), estimate, a, count);
}

Term Terms::extreme(const Term& a, const Term& b, bool wants_greater) {
  if (has_reals(a, b)) return of_reals(wants_greater ? Op::maximum : Op::minimum, a, b);
  const auto pick = [&](long double one, long double other) {
    return wants_greater ? std::max(one, other) : std::min(one, other);
  };
  const Domain domain{std::max(a.kind, b.kind), pick(a.least, b.least), pick(a.greatest, b.greatest)};
  return result_of(domain, graph.make(Op::select, wants_greater ? is_less(b, a) : is_less(a, b), a.value, b.value), a,
                   b);
}

Id Terms::is_less(const Term& a, const Term& b) {
  const Id as_signed = graph.make(Op::less_whole, a.value, b.value);
  if (!a.is_unsigned() && !b.is_unsigned()) return as_signed;
  // A value of 2^63 or more looks negative, and is greater than all the others.
  const Id a_is_large = a.is_unsigned() ? top_bit(a) : never;
  const Id b_is_large = b.is_unsigned() ? top_bit(b) : never;
  return graph.make(Op::select, graph.make(Op::bit_xor, a_is_large, b_is_large), b_is_large, as_signed);
}

Id Terms::is_equal(const Term& a, const Term& b) {
  const bool bits_may_mislead = (a.is_unsigned() && b.least < 0) || (b.is_unsigned() && a.least < 0);
  return graph.make(Op::select, bits_may_mislead ? top_bit(a) : never, never,
                    graph.make(Op::equal_whole, a.value, b.value));
}

Term Terms::compare(std::string_view relation, const Term& a, const Term& b) {
  if (relation.front() == '>') return compare(relation == ">" ? "<" : "<=", b, a);
  const auto truth_of = [&](Id value) { return result_of(Domain::truths(), value, a, b); };
  if (has_reals(a, b)) {
    if (relation.front() == '<') return truth_of(of_reals(relation == "<" ? Op::less : Op::less_equal, a, b).value);
    return truth_of(of_reals(relation == "==" ? Op::equal : Op::not_equal, a, b).value);
  }
  if (relation == "<") return truth_of(is_less(a, b));
  if (relation == "==") return truth_of(is_equal(a, b));
  return logical_not(truth_of(relation == "<=" ? is_less(b, a) : is_equal(a, b)));
}

Term Terms::is_nan(const Term& a) {
  const Id is_unordered = a.kind == Kind::real ? graph.make(Op::not_equal, a.value, a.value) : never;
  // A missing float was loaded as NaN, but what was computed from it need not be one.
  return {Domain::truths(), graph.make(Op::bit_or, is_unordered, a.missing), never, a.fault};
}

Term Terms::logical_not(const Term& a) { return bitwise(Op::bit_xor, as_truth(a), truth(true)); }

Term Terms::logical(Op op, const Term& a, const Term& b) {
  const Term left = as_truth(a);
  Term right = as_truth(b);
  const bool is_and = op == Op::bit_and;
  const Id unless_settled =
      graph.make(Op::select, left.value, is_and ? right.fault : never, is_and ? never : right.fault);
  right.fault = graph.make(Op::select, left.missing, never, unless_settled);
  return bitwise(op, left, right);
}

void Terms::require_integers(const Term& a, const Term& b) const {
  if (!has_reals(a, b)) return;
  const char sign = place.script->text[place.begin];
  throw place.mistake(fmt::format("this takes integers or comparisons, and not floats{}",
                                  sign == '^' ? "; a power is **" : "; a comparison beside it needs brackets"));
}

Domain Terms::unite(Term& a, Term& b) {
  if (has_reals(a, b)) {
    a = as_real(a);
    b = as_real(b);
    return {};
  }
  const Domain room = room_for(a, b);
  for (Term* term : {&a, &b}) {
    if (term->greatest > room.greatest) *term = refused_where(top_bit(*term), *term, overflow_of(room));
  }
  return {std::max(a.kind, b.kind), std::min(a.least, b.least),
          std::min(std::max(a.greatest, b.greatest), room.greatest)};
}

Term Terms::bitwise(Op op, const Term& a, const Term& b) {
  require_integers(a, b);
  const Id value = graph.make(op, a.value, b.value);
  if (op == Op::bit_and && (a.least >= 0 || b.least >= 0)) {
    const auto bound = [](const Term& term) { return term.least >= 0 ? term.greatest : greatest_unsigned; };
    return result_of({std::max(a.kind, b.kind), 0, std::min(bound(a), bound(b))}, value, a, b);
  }
  Term left = a;
  Term right = b;
  const Domain both = unite(left, right);
  const long double reach = std::ldexp(2.0L, std::ilogb(std::max({both.greatest, -both.least - 1, 1.0L})));
  return result_of({both.kind, both.least < 0 ? -reach : 0, reach - 1}, value, left, right);
}

Term Terms::invert(const Term& a) {
  require_integers(a, a);
  if (a.kind == Kind::truth) return logical_not(a);
  return arithmetic(Op::subtract, whole(a.is_unsigned() ? greatest_unsigned : -1), a);
}

Term Terms::shift(Op op, const Term& a, const Term& count) {
  require_integers(a, count);
  const Term steps = refused_where(is_negative(count), missing_where(a.missing, count), "a shift is negative");
  const auto factor = [](long double bits) {
    return std::ldexp(1.0L, static_cast<int>(std::clamp(bits, 0.0L, 65.0L)));
  };
  if (op == Op::shift_left) {
    return checked({a.least * factor(count.greatest), a.greatest * factor(count.greatest), 0},
                   graph.make(op, a.value, count.value), of_reals(Op::multiply, a, of_reals(Op::exp2, count)), a,
                   steps);
  }
  const Domain domain{Kind::whole, std::min(std::floor(a.least / factor(count.least)), 0.0L),
                      std::max(std::floor(a.greatest / factor(count.least)), 0.0L)};
  const Id sign = graph.make(Op::subtract_whole, Graph::zero, is_negative(a));
  return result_of(domain, graph.make(op, a.value, count.value, sign), a, steps);
}

Term Terms::where(const Term& condition, const Term& a, const Term& b) {
  const Term test = as_truth(condition);
  Term yes = a;
  Term no = b;
  const Domain domain = unite(yes, no);
  const auto chosen = [&](Id Term::* part) { return graph.make(Op::select, test.value, yes.*part, no.*part); };
  const Term branch{domain, chosen(&Term::value), chosen(&Term::missing),
                    graph.make(Op::select, test.missing, never, chosen(&Term::fault))};
  return result_of(domain, branch.value, test, branch);
}

Term Terms::strictly_where(const Term& condition, const Term& a, const Term& b) {
  const Term both = result_of({}, Graph::zero, a, b);
  return where(result_of(condition, condition.value, condition, both), {Domain(a), a.value}, {Domain(b), b.value});
}

Term Terms::masked(const Term& a, const Term& condition) {
  const Term test = logical_not(condition);
  const Id is_left_out = graph.make(Op::bit_or, test.value, test.missing);
  Term result = missing_where(is_left_out, a);
  result.fault = first_of(test.fault, graph.make(Op::select, is_left_out, never, a.fault));
  return result;
}

}  // namespace shardrun::expression
