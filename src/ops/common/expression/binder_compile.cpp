// The second half of the Binder: from the analysed tree to a program and its operands.
#include "array/expression/functions.hpp"
#include "ops/common/expression/binder.hpp"

namespace shardrun::expression {
namespace {

// A part of an expression is computed once and held if each of its values is used this many times.
constexpr Index least_uses = 4;
// One thread computes it while the others wait.
constexpr Index most_held_values = 1 << 22;

bool is_small_beside(Index count, Index values) {
  return count > 0 && count <= std::min(values / least_uses, most_held_values);
}

std::vector<Pick> whole_view(std::size_t axes) {
  std::vector<Pick> view(axes);
  for (std::size_t axis = 0; axis < axes; ++axis) view[axis].axis = axis;
  return view;
}

std::vector<Pick> view_through(const AxisPicks& picks, const std::vector<Pick>& of_slice) {
  std::vector<Pick> view(picks.taken.size());
  std::ranges::transform(picks.taken, view.begin(),
                         [](const Progression& taken) { return Pick{.first = taken.first}; });
  for (std::size_t axis = 0; axis < picks.axes.size(); ++axis) {
    if (!picks.axes[axis]) continue;
    const Progression& taken = picks.taken[*picks.axes[axis]];
    const Pick& outer = of_slice[axis];
    view[*picks.axes[axis]] = {outer.axis, taken.at(outer.first), outer.axis ? outer.step * taken.step : 1};
  }
  return view;
}

long double mark_of(Type type, Missing missing) {
  return with_type(type, [&]<class T>(T) {
    if constexpr (is_float_v<T>) {
      return std::numeric_limits<long double>::quiet_NaN();
    } else {
      return static_cast<long double>(missing.value<T>());
    }
  });
}

Term loaded(const Operand& operand, std::optional<Domain> known, std::vector<Operand>& operands, Graph& graph) {
  const std::size_t number = std::ranges::find(operands, operand) - operands.begin();
  if (number == operands.size()) operands.push_back(operand);
  const Input& input = *operand.input;
  Term term{known.value_or(Domain::of(input.value_type())), graph.load(Op::load, number)};
  if (!input.missing().declared) return term;
  term.missing = graph.load(Op::load_missing, number);
  if (known || term.kind != Kind::whole) return term;
  // A mark at the end of the type's range is no value, so it will not clash with the result's.
  const long double mark = mark_of(input.type(), input.missing());
  if (mark == term.least) ++term.least;
  if (mark == term.greatest) --term.greatest;
  return term;
}

// Applies --nan to the result, and keeps its mark for missing values free.
std::pair<Term, Packing> finished(Term term, Type type, NanPolicy nan, bool needs_mark, Terms& terms) {
  const Graph::Id is_nan = term.kind == Kind::real ? terms.compare("!=", term, term).value : Graph::zero;
  if (nan == NanPolicy::skip) term = terms.missing_where(is_nan, term);
  if (nan == NanPolicy::error)
    term = terms.refused_where(is_nan, term, "the result is NaN; --nan skip treats it as missing");
  const Packing packing(type, {}, false, needs_mark || term.missing != Graph::zero);
  const long double mark = mark_of(packing.type(), packing.missing());
  if (packing.missing().declared && term.may_be(mark)) {
    term =
        terms.refused_where(terms.compare("==", term, terms.whole(mark)).value, term,
                            fmt::format("{} cannot hold the result beside the mark for missing values", name_of(type)));
  }
  return {term, packing};
}

}  // namespace

Binder::View Binder::view_in(std::size_t number, const AxisMap& map, const Frame& whole, const View& of_whole) const {
  View view(map.size());
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    if (map[axis] && facts_[number].frame.axes[axis].length == whole.axes[*map[axis]].length)
      view[axis] = of_whole[*map[axis]];
  }
  return view;
}

void Binder::hold_if_small(std::size_t number, Index values) {
  Facts& facts = facts_[number];
  const Index count = count_of(facts.frame.shape());
  if (facts.is_constant || facts.is_sharded || !is_small_beside(count, values)) return;
  if (facts.array != nullptr && facts.array->input->is_in_memory()) return;
  const Compiled part = compile_alone(number);
  // A fault counts only where the value is used, and an exponent that is constant chooses its own instructions.
  if (part.source->can_fault() || part.is_constant || !scope_.take_room(Held::bytes_for(*part.source))) return;
  facts.array = &scope_.keep(std::make_shared<Held>(part.source), facts.frame);
  facts.domain = part.domain;
}

// Gives a view to each node that is needed, and none to those below an array.
std::vector<std::optional<Binder::View>> Binder::spread_view(std::size_t root, View view, Index values) {
  std::vector<std::optional<View>> views(root + 1);
  views[root] = std::move(view);
  for (std::size_t number = root + 1; number-- > tree_[root].first;) {
    if (!views[number]) continue;
    const bool is_whole = number != root && !is_sliced(number);
    if (is_whole) hold_if_small(number, values);
    const Facts& facts = facts_[number];
    const Node& node = tree_[number];
    for (std::size_t i = 0; i < node.arguments.size() && facts.array == nullptr; ++i) {
      views[node.arguments[i]] = node.kind == Node::Kind::subscript
                                     ? view_through(facts.picks, *views[number])
                                     : view_in(node.arguments[i], facts.maps[i], facts.frame, *views[number]);
    }
  }
  return views;
}

Term Binder::term_of(std::size_t number, const std::vector<Term>& earlier, Terms& terms) const {
  const Node& node = tree_[number];
  std::vector<Term> arguments(node.arguments.size());
  std::ranges::transform(node.arguments, arguments.begin(), [&](std::size_t argument) { return earlier[argument]; });
  switch (node.kind) {
    case Node::Kind::number: return terms.number(node.text);
    case Node::Kind::name: return *constant_named(node.text, terms);
    case Node::Kind::subscript: return arguments.front();
    case Node::Kind::call: return functions().at(node.text).compile(terms, arguments);
    default: break;
  }
  Term chain = terms.compare(node.relations.front(), arguments[0], arguments[1]);
  for (std::size_t i = 1; i < node.relations.size(); ++i)
    chain = terms.logical(Op::bit_and, chain, terms.compare(node.relations[i], arguments[i], arguments[i + 1]));
  return chain;
}

std::string Binder::title_of(std::size_t root) const {
  return root + 1 == tree_.size() ? title_ : facts_[root].frame.owner;
}

Binder::Compiled Binder::compile(std::size_t root, const Frame& frame, View view, NanPolicy nan, bool needs_mark) {
  const auto views = spread_view(root, std::move(view), count_of(frame.shape()));
  Terms terms;
  std::vector<Operand> operands;
  std::vector<Term> results(root + 1);
  for (std::size_t number = tree_[root].first; number <= root; ++number) {
    if (!views[number]) continue;
    const Facts& facts = facts_[number];
    terms.place = tree_[number].place;
    results[number] = facts.array == nullptr
                          ? term_of(number, results, terms)
                          : loaded({facts.array->input, *views[number]}, facts.domain, operands, terms.graph);
  }
  const auto [result, packing] =
      finished(results[root], facts_[root].type.value_or(results[root].result_type()), nan, needs_mark, terms);
  auto program = terms.graph.finish(result.value, result.missing, result.fault);
  if (!program)
    throw terms.place.mistake(fmt::format("an expression may need {} values at a time at most", most_slots));
  Schema schema = frame.schema();
  schema.packings = {packing};
  schema.units = facts_[root].units;
  return {.source = std::make_shared<Computed>(title_of(root), std::move(schema), std::move(*program),
                                               std::move(operands), std::move(terms.faults)),
          .domain = Domain(result),
          .is_constant = terms.constant_of(result).has_value()};
}

Binder::Compiled Binder::compile_table(std::size_t number, std::size_t first_axis) {
  Frame frame = facts_[number].frame;
  std::rotate(frame.axes.begin(), frame.axes.begin() + first_axis, frame.axes.begin() + first_axis + 1);
  View view = whole_view(frame.axes.size());
  std::rotate(view.begin(), view.begin() + 1, view.begin() + first_axis + 1);
  return compile(number, frame, std::move(view), NanPolicy::propagate, true);
}

Binder::Compiled Binder::compile_alone(std::size_t number) {
  const Frame frame = facts_[number].frame;
  return compile(number, frame, whole_view(frame.axes.size()), NanPolicy::propagate);
}

std::shared_ptr<const Source> Binder::source_in(const Frame& frame, const AxisMap& map, NanPolicy nan) {
  const std::size_t root = tree_.size() - 1;
  const View view = view_in(root, map, frame, whole_view(frame.axes.size()));
  // An array whose values stay in their rows and columns is read as it is.
  if (const Named* array = facts_[root].array) {
    View moving = view;
    std::erase_if(moving, [&](const Pick& pick) { return !pick.axis || frame.axes[*pick.axis].length == 1; });
    const Shape shape = frame.shape();
    if (std::ranges::is_sorted(moving) && rows_of(shape) == array->input->rows() &&
        columns_of(shape) == array->input->columns())
      return shape == array->input->shape() ? array->source()
                                            : std::make_shared<Reshaped>(array->source(), frame.schema());
  }
  return compile(root, frame, view, nan).source;
}

std::shared_ptr<const Source> Binder::small_source_in(const Frame& frame, const AxisMap& map, NanPolicy nan,
                                                      Index values) {
  auto source = source_in(frame, map, nan);
  const auto computed = std::dynamic_pointer_cast<const Computed>(source);
  const bool may_hold = computed && !computed->can_fault() && computed->shard_bounds().empty() &&
                        is_small_beside(count_of(frame.shape()), values);
  return may_hold && scope_.take_room(Held::bytes_for(*computed)) ? std::make_shared<Held>(computed) : source;
}

}  // namespace shardrun::expression
