// The types of an expression's values, and the instructions that its operators come to.
//
// Each term knows the bounds of its values. So integers are checked for overflow only where it can happen, and are
// unsigned exactly where they may be 2^63 or more.
#pragma once

#include <span>

#include "array/expression/graph.hpp"
#include "array/expression/syntax.hpp"

namespace shardrun::expression {

enum class Kind : std::uint8_t { truth, whole, real };

// What is known of some values before they are read. A long double holds every 64-bit integer.
struct Domain {
  Kind kind = Kind::real;
  long double least = 0;  // neither bound is used for real numbers
  long double greatest = 0;

  static Domain of(Type type);
  static Domain truths() { return {Kind::truth, 0, 1}; }

  bool is_unsigned() const { return kind == Kind::whole && greatest >= 0x1p63L; }
  bool may_be(long double value) const { return least <= value && value <= greatest; }
  Type result_type() const;
};

struct Term : Domain {
  Graph::Id value = Graph::zero;
  Graph::Id missing = Graph::zero;  // a truth value
  Graph::Id fault = Graph::zero;    // zero, or the number of the first fault that the value depends on
};

// An error that only the data can bring about.
struct PossibleFault {
  std::string cause;
  Place place;
};

class Terms {
 public:
  Graph graph;
  std::vector<PossibleFault> faults;  // the first has the number 1
  Place place;                        // of the operator that is being compiled

  Term number(const std::string& text);
  Term real(double value) { return {{}, graph.real(value)}; }
  Term whole(long double value);
  Term truth(bool value) { return {Domain::truths(), graph.constant(value ? 1 : 0)}; }
  // The term's value, if it is a constant.
  std::optional<long double> constant_of(const Term& term) const;

  Term as_real(const Term& a);
  Term as_truth(const Term& a);
  Term as_whole(const Term& a);
  // An operator on float64.
  Term of_reals(Op op, const Term& a);
  Term of_reals(Op op, const Term& a, const Term& b);

  // `op` is add, subtract or multiply.
  Term arithmetic(Op op, const Term& a, const Term& b);
  Term negative(const Term& a);
  Term absolute(const Term& a);
  Term floor_division(const Term& a, const Term& b, bool wants_remainder);
  Term power(const Term& a, const Term& b);
  Term extreme(const Term& a, const Term& b, bool wants_greater);

  Term compare(std::string_view relation, const Term& a, const Term& b);
  Term is_nan(const Term& a);
  Term logical_not(const Term& a);
  // As in Python, `b` cannot be at fault where `a` settles the result.
  Term logical(Op op, const Term& a, const Term& b);
  Term bitwise(Op op, const Term& a, const Term& b);
  Term invert(const Term& a);
  Term shift(Op op, const Term& a, const Term& count);

  // Only the chosen branch can be missing or at fault.
  Term where(const Term& condition, const Term& a, const Term& b);
  // The same for a function's definition, which is missing wherever any of the three is.
  Term strictly_where(const Term& condition, const Term& a, const Term& b);
  // Missing where the condition is false or missing.
  Term masked(const Term& a, const Term& condition);
  Term missing_where(Graph::Id condition, Term a);
  // A fault where the condition holds of a value that is not missing.
  Term refused_where(Graph::Id condition, Term a, std::string cause);

 private:
  Graph::Id first_of(Graph::Id fault, Graph::Id later) { return graph.make(Op::select, fault, fault, later); }
  Graph::Id top_bit(const Term& a) { return graph.make(Op::less_whole, a.value, Graph::zero); }
  Graph::Id is_negative(const Term& a) { return a.least < 0 ? top_bit(a) : Graph::zero; }
  Graph::Id is_less(const Term& a, const Term& b);
  Graph::Id is_equal(const Term& a, const Term& b);
  // A result that is missing or at fault wherever either argument is.
  Term result_of(Domain domain, Graph::Id value, const Term& a, const Term& b);
  // An integer result whose true value lies within `bounds`. `estimate` is the same arithmetic in float64.
  Term checked(std::initializer_list<long double> bounds, Graph::Id value, const Term& estimate, const Term& a,
               const Term& b, std::optional<Graph::Id> has_wrapped_if_signed = {});
  // Gives both one type, which must hold whichever is used. Returns the domain of both together.
  Domain unite(Term& a, Term& b);
  Term floor_division_of_reals(const Term& a, const Term& b, bool wants_remainder);
  void require_integers(const Term& a, const Term& b) const;
};

}  // namespace shardrun::expression
