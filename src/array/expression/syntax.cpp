#include "array/expression/syntax.hpp"

#include <algorithm>
#include <boost/spirit/home/x3.hpp>

#include "array/subscript.hpp"
#include "core/printable.hpp"

namespace shardrun::expression {
namespace {

namespace x3 = boost::spirit::x3;

using Iterator = const char*;

constexpr const char* date_advice = "; a date is compared as in time.date >= 20010601";

// Python would subtract the month and the day from the year.
bool starts_with_date(std::string_view text) {
  const auto digits = [](unsigned least, unsigned most) { return x3::repeat(least, most)[x3::char_('0', '9')]; };
  Iterator at = text.data();
  return x3::parse(at, at + text.size(),
                   digits(4, 4) >> '-' >> digits(1, 2) >> '-' >> digits(1, 2) >> !x3::char_("0-9.eE"));
}

// The grammar's actions. Each token goes on a stack, and is taken off once its arguments are in the tree.
class TreeBuilder {
 public:
  TreeBuilder(const Script& script, Tree& tree) : script_(std::make_shared<Script>(script)), tree_(tree) {}

  std::string_view text() const { return script_->text; }

  void push(std::string_view token) { tokens_.push_back(token); }
  void begin_list() { lists_.push_back(tree_.size()); }

  void add(Node::Kind kind, std::size_t count) {
    const std::string_view token = pop();
    Node node{.kind = kind, .text = std::string(token), .place = place_of(token)};
    if (token.starts_with('`')) node.text = token.substr(1, token.size() - 2);
    if (token.starts_with("np.")) node.text = token.substr(3);
    if (count == 1 && (token == "-" || token == "+")) node.text = token == "-" ? "negative" : "positive";
    if (kind == Node::Kind::number) check_number(node);
    if (kind == Node::Kind::subscript && !Subscript::parse(token))
      throw node.place.mistake("a slice takes whole numbers, START:STOP:STEP, ... and None, with commas between");
    append_node(tree_, std::move(node), count);
  }

  void add_call() { add(Node::Kind::call, end_list()); }

  void add_comparison() {
    const std::size_t count = end_list();
    if (count == 1) return;
    Node node{.kind = Node::Kind::comparison, .relations = std::vector<std::string>(count - 1)};
    for (std::size_t i = count - 1; i-- > 0;) {
      node.place = place_of(tokens_.back());
      node.relations[i] = pop();
    }
    append_node(tree_, std::move(node), count);
    // Python reads a > 0 & b > 0 as a > (0 & b) > 0, which is never what was meant.
    for (std::size_t i = 1; i + 1 < count; ++i) {
      const Node& middle = tree_[tree_.back().arguments[i]];
      if (middle.kind == Node::Kind::call && !middle.is_bracketed && (middle.text == "&" || middle.text == "|"))
        throw middle.place.mistake(middle.text + " binds tighter than a comparison; put each comparison in brackets");
    }
  }

  void add_field() {
    const std::string_view token = pop();
    Node& owner = tree_.back();
    if (owner.kind != Node::Kind::name || !owner.field.empty())
      throw place_of(token).mistake("only the name of a time has fields, as in time.month");
    if (token != "dt") owner.field = token;  // xarray spells it time.dt.month
    owner.place.end = place_of(token).end;
  }

  void note_brackets() { tree_.back().is_bracketed = true; }

  void descend(std::string_view token) {
    if (++levels_ > most_levels)
      throw place_of(token).mistake(fmt::format("an expression may be nested {} levels deep at most", most_levels));
  }
  void ascend() { --levels_; }

  [[noreturn]] void refuse(Iterator at, std::string_view expected) const {
    std::string_view rest = text().substr(at - text().data());
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    const char* advice = "";
    if (rest.starts_with('=')) advice = "; a comparison is == or !=";
    if (rest.starts_with('&') || rest.starts_with('|') || rest.starts_with('!')) advice = "; write and, or or not";
    if (rest.starts_with("if ")) advice = "; a choice is where(condition, a, b)";
    if ((rest.starts_with('"') || rest.starts_with('\'')) && starts_with_date(rest.substr(1))) advice = date_advice;
    throw place_of(rest.substr(0, 1)).mistake(fmt::format("expected {}{}", expected, advice));
  }

 private:
  Place place_of(std::string_view token) const {
    const auto begin = static_cast<std::size_t>(token.data() - text().data());
    return {script_, begin, begin + token.size()};
  }

  void check_number(const Node& number) const {
    if (starts_with_date(text().substr(number.place.begin)))
      throw number.place.mistake(fmt::format("this looks like a date, but would be a subtraction{}", date_advice));
    const std::string& digits = number.text;
    if (digits.starts_with('0') && digits.find_first_not_of('0') != std::string::npos &&
        digits.find_first_not_of("0123456789") == std::string::npos)
      throw number.place.mistake(fmt::format("a whole number cannot start with 0{}", date_advice));
  }

  std::string_view pop() {
    const std::string_view token = tokens_.back();
    tokens_.pop_back();
    return token;
  }

  // How many whole expressions have been added since begin_list().
  std::size_t end_list() {
    std::size_t count = 0;
    for (std::size_t end = tree_.size(); end > lists_.back(); end = tree_[end - 1].first) ++count;
    lists_.pop_back();
    return count;
  }

  std::shared_ptr<const Script> script_;
  Tree& tree_;
  std::vector<std::string_view> tokens_;
  std::vector<std::size_t> lists_;
  int levels_ = 0;
};

// No alternative is tried after an action has run: whatever must follow a token is `expect`ed.
namespace grammar {

using Kind = Node::Kind;
using x3::char_;
using x3::lit;

TreeBuilder& builder_of(const auto& context) { return x3::get<TreeBuilder>(context); }
std::string_view matched(const auto& context) { return {x3::_attr(context).begin(), x3::_attr(context).end()}; }

auto token(const auto& parser) {
  return x3::raw[x3::lexeme[parser]][([](auto& context) { builder_of(context).push(matched(context)); })];
}

// A token that opens a level.
auto opening(const auto& parser) {
  return x3::raw[parser][([](auto& context) { builder_of(context).descend(matched(context)); })];
}

auto then(void (TreeBuilder::*action)()) {
  return x3::eps[([action](auto& context) { (builder_of(context).*action)(); })];
}

auto add(Kind kind, std::size_t count) {
  return x3::eps[([=](auto& context) { builder_of(context).add(kind, count); })];
}

auto expect(const auto& parser, const char* expected) {
  return parser | x3::eps[([=](auto& context) { builder_of(context).refuse(x3::_where(context).begin(), expected); })];
}

auto left_to_right(const auto& operand, const auto& sign) {
  return operand >> *(token(sign) >> operand >> add(Kind::call, 2));
}

const x3::rule<class Either> either;
const x3::rule<class Both> both;
const x3::rule<class Negation> negation;
const x3::rule<class Comparison> comparison;
const x3::rule<class BitOr> bit_or;
const x3::rule<class BitXor> bit_xor;
const x3::rule<class BitAnd> bit_and;
const x3::rule<class Shift> shift;
const x3::rule<class Sum> sum;
const x3::rule<class Product> product;
const x3::rule<class Factor> factor;
const x3::rule<class Primary> primary;

const auto digit = char_('0', '9');
const auto letter = char_("a-zA-Z_") | ~char_('\x00', '\x7f');
const auto word_end = !(letter | digit);
const auto word = !((lit("and") | "or" | "not") >> word_end) >> letter >> *(letter | digit);
const auto name = (-lit("np.") >> word) | ('`' >> +~char_('`') >> '`');
const auto decimal = ((+digit >> -('.' >> *digit)) | ('.' >> +digit)) >> -(char_("eE") >> -char_("+-") >> +digit);
const auto number = ("0x" >> +char_("0-9a-fA-F")) | decimal;
const auto relation = lit("<=") | ">=" | "==" | "!=" | "<" | ">";
const auto closed = then(&TreeBuilder::ascend);

const auto arguments = opening(lit('(')) >> then(&TreeBuilder::begin_list) >> either % ',' >>
                       expect(lit(')'), "an operator, a comma or )") >> closed >> then(&TreeBuilder::add_call);
const auto bracketed = opening(lit('(')) >> either >> expect(lit(')'), "an operator or )") >> closed >>
                       then(&TreeBuilder::note_brackets);
const auto atom =
    (token(number) >> add(Kind::number, 0)) | (token(name) >> (arguments | add(Kind::name, 0))) | bracketed;
const auto subscript = token('[' >> *~char_(']') >> expect(lit(']'), "]")) >> add(Kind::subscript, 1);
const auto field = '.' >> expect(token(word), "a field, such as month") >> then(&TreeBuilder::add_field);

const auto primary_def = expect(atom, "a number, a name or (") >> *(subscript | field);
const auto factor_def = (opening(token(char_("+~-"))) >> factor >> closed >> add(Kind::call, 1)) |
                        (primary >> -(opening(token(lit("**"))) >> factor >> closed >> add(Kind::call, 2)));
const auto product_def = left_to_right(factor, lit("//") | '*' | '/' | '%');
const auto sum_def = left_to_right(product, lit('+') | '-');
const auto shift_def = left_to_right(sum, lit("<<") | ">>");
const auto bit_and_def = left_to_right(shift, lit('&'));
const auto bit_xor_def = left_to_right(bit_and, lit('^'));
const auto bit_or_def = left_to_right(bit_xor, lit('|'));
const auto comparison_def = then(&TreeBuilder::begin_list) >> bit_or % token(relation) >>
                            then(&TreeBuilder::add_comparison);
const auto negation_def = (opening(token("not" >> word_end)) >> negation >> closed >> add(Kind::call, 1)) | comparison;
const auto both_def = left_to_right(negation, "and" >> word_end);
const auto either_def = left_to_right(both, "or" >> word_end);

BOOST_SPIRIT_DEFINE(either, both, negation, comparison, bit_or, bit_xor, bit_and, shift, sum, product, factor, primary)

}  // namespace grammar

// As many as a terminal takes for the text, once it is printable.
std::size_t columns_taken(std::string_view text) {
  return std::ranges::count_if(printable_line(text), [](unsigned char byte) { return byte >> 6 != 2; });
}

}  // namespace

Error Place::mistake(std::string_view message) const {
  constexpr std::size_t around = 50;
  const std::string_view text = script->text;
  const std::size_t from = begin - std::min(begin, around);
  const std::string before = (from > 0 ? "..." : "") + std::string(text.substr(from, begin - from));
  const std::string_view marked = text.substr(begin, end - begin);
  return bad_input("--{}: {}\n  {}{}{}{}\n  {:{}}{:^<{}}", script->option, message, printable_line(before),
                   printable_line(marked), printable_line(text.substr(end, around)),
                   end + around < text.size() ? "..." : "", "", columns_taken(before), "^", columns_taken(marked));
}

void append_node(Tree& tree, Node node, std::size_t count) {
  node.first = tree.size();
  node.arguments.resize(count);
  while (count-- > 0) {
    node.arguments[count] = node.first - 1;
    node.first = tree[node.first - 1].first;
  }
  tree.push_back(std::move(node));
}

void parse(const Script& script, Tree& tree) {
  if (script.text.size() > most_characters) {
    throw bad_input("--{} has {} characters, but an expression may have {} at most", script.option, script.text.size(),
                    most_characters);
  }
  TreeBuilder builder(script, tree);
  Iterator at = builder.text().data();
  const Iterator end = at + builder.text().size();
  x3::phrase_parse(at, end, x3::with<TreeBuilder>(builder)[grammar::either], x3::char_(" \t\r\n"));
  if (at != end) builder.refuse(at, "an operator, or the end");
}

}  // namespace shardrun::expression
