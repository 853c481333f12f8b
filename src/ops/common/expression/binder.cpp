// The first half of the Binder: what each node stands for, and which axes it has.
#include "ops/common/expression/binder.hpp"

#include "array/expression/functions.hpp"
#include "array/expression/lookup.hpp"
#include "array/expression/time_fields.hpp"
#include "array/units.hpp"
#include "formats/lookup.hpp"
#include "ops/common/expression/options.hpp"
#include "ops/common/expression/recorded_key.hpp"
#include "ops/common/suggest.hpp"

namespace shardrun::expression {
namespace {

void require_function(const Node& call) {
  const auto found = functions().find(call.text);
  if (found == functions().end()) {
    std::vector<std::string> names;
    for (const std::string& name : std::views::keys(functions())) {
      if (std::isalpha(name.front()) != 0) names.push_back(name);
    }
    throw call.place.mistake(
        fmt::format("there is no function '{}'{}", call.text,
                    suggestion(call.text, names, fmt::format("; there are {}", fmt::join(names, ", ")))));
  }
  const std::size_t least = found->second.least_arguments;
  const std::size_t most = found->second.most_arguments;
  if (call.arguments.size() >= least && call.arguments.size() <= most) return;
  const std::string others = least == most ? "" : (most == least + 1 ? fmt::format(" or {}", most) : " or more");
  throw call.place.mistake(fmt::format("{} takes {}{} argument{}, but was given {}", call.text, least, others,
                                       most == 1 ? "" : "s", call.arguments.size()));
}

// The key of each group. Nothing unless they are distinct whole numbers or names of seasons.
std::vector<long double> groups_along(const FrameAxis& axis) {
  std::vector<long double> groups = axis.coordinate({0, axis.length}).value_or(Coordinate{}).values;
  if (groups.empty() && axis.name == "season") {
    for (const std::string& label : axis.labels) {
      const auto* const found = std::ranges::find(season_names, label);
      if (found == season_names.end()) return {};
      groups.push_back(static_cast<long double>(found - season_names.begin() + 1));
    }
  }
  if (std::ranges::any_of(groups, [](long double key) { return key != std::floor(key); })) return {};
  if (std::ranges::adjacent_find(groups, std::not_fn(std::less())) == groups.end()) return groups;
  return std::set(groups.begin(), groups.end()).size() == groups.size() ? groups : std::vector<long double>();
}

}  // namespace

void Binder::take(const Script& script) {
  parse(script, tree_);
  title_ = script.text;
  analyse();
}

void Binder::take(const Named& array, const std::string& option) {
  title_ = array.input->name();
  append_node(tree_, {.kind = Node::Kind::name, .place = {std::make_shared<Script>(option, title_), 0, title_.size()}},
              0);
  facts_.push_back(facts_of(array));
}

void Binder::take_input_or_expression(const Script& script) {
  const std::string& text = script.text;
  // A misspelt field looks like a file's extension.
  const std::string name = without_subscript(text);
  const bool is_time = scope_.broadcaster().home().find(name.substr(0, name.rfind('.'))) &&
                       text.find(":/") == std::string::npos && FileStatus::of(name).bytes < 0 &&
                       !scope_.context().awaited().files.contains(plain_path(name));
  if (is_time || (!names_input(text) && !scope_.context().step.arrays.contains(text))) return take(script);
  take(scope_.open(text, script.option), script.option);
  look_up(tree_.size() - 1);
}

void Binder::mask(const Script& condition) {
  parse(condition, tree_);
  const Place whole{tree_.back().place.script, 0, condition.text.size()};
  append_node(tree_, {.kind = Node::Kind::call, .text = masking_function, .place = whole}, 2);
  analyse();
}

bool Binder::is_sliced(std::size_t number) const {
  return number + 1 < tree_.size() && tree_[number + 1].kind == Node::Kind::subscript;
}

void Binder::analyse() {
  while (facts_.size() < tree_.size()) {
    const std::size_t number = facts_.size();
    const Node& node = tree_[number];
    switch (node.kind) {
      case Node::Kind::number: facts_.push_back({.frame = {node.text}, .is_constant = true}); break;
      case Node::Kind::name: facts_.push_back(analyse_name(number)); break;
      case Node::Kind::subscript: facts_.push_back(analyse_subscript(node)); break;
      default: facts_.push_back(analyse_call(node));
    }
    // A result is sliced first, so that normal[0] is its first group and mean[:, 0] has a value for each key.
    const bool is_array = facts_.back().type && node.kind != Node::Kind::call;
    if (is_array && !is_sliced(number)) look_up(number);
  }
}

Binder::Facts Binder::facts_of(const Named& array) {
  const std::string& units = array.source()->schema().units;
  const Timing dates{
      {.type = array.stored_type.value_or(array.input->value_type()), .units = units, .calendar = array.calendar}, 1};
  return {.frame = array.frame,
          .array = &array,
          .domain = array.is_boolean ? std::optional(Domain::truths()) : std::nullopt,
          .type = array.input->value_type(),
          .units = units,
          .timing = are_dates(units) || array.has_clashing_dates ? std::optional(dates) : std::nullopt,
          .is_sharded = !array.input->shard_bounds().empty()};
}

Binder::Facts Binder::analyse_name(std::size_t number) {
  const Node& node = tree_[number];
  if (const Named* array = scope_.find(node, is_sliced(number) ? tree_[number + 1].text : "")) {
    Facts facts = facts_of(node.field.empty() ? *array : scope_.field_of(*array, node));
    if (node.field.empty()) facts.frame.owner = node.text;
    return facts;
  }
  if (Terms unused; node.field.empty() && constant_named(node.text, unused))
    return {.frame = {node.text}, .is_constant = true};
  const std::vector<std::string> names = scope_.names();
  const std::string nearest = nearest_name(node.text, names);
  throw node.place.mistake(
      fmt::format("there is no name '{}'; {}the names are {}, and --let NAME=INPUT adds one", node.text,
                  nearest.empty() ? "" : fmt::format("did you mean '{}'? Otherwise ", nearest), name_list(names)));
}

Binder::Facts Binder::analyse_subscript(const Node& node) const {
  const Facts& whole = facts_[node.arguments.front()];
  Facts facts{.type = whole.type,
              .units = whole.units,
              .timing = whole.timing,
              .is_constant = whole.is_constant,
              .is_sharded = whole.is_sharded};
  const Subscript subscript = *Subscript::parse(node.text);
  try {
    facts.picks = subscript.apply_to(whole.frame.shape(), whole.frame.owner);
  } catch (const Error& error) {
    throw node.place.mistake(error.what());
  }
  facts.frame = whole.frame.sliced(facts.picks, subscript.text());
  return facts;
}

Binder::Facts Binder::analyse_call(const Node& node) {
  if (node.kind == Node::Kind::call) require_function(node);
  Facts facts{.timing = align_times(node), .is_constant = true};
  if (node.kind == Node::Kind::call) facts.units = units_of_call(node);
  const auto has_dates = [&](std::size_t argument) {
    return facts_[argument].timing && facts_[argument].timing->dates == 1;
  };
  if (node.text == "-" && std::ranges::all_of(node.arguments, has_dates)) facts.units = facts.timing->scale.units;
  std::vector<const Frame*> frames;
  for (const std::size_t argument : node.arguments) {
    frames.push_back(&facts_[argument].frame);
    facts.is_constant &= facts_[argument].is_constant;
    facts.is_sharded |= facts_[argument].is_sharded;
  }
  if (node.text == masking_function) facts.type = facts_[node.arguments.front()].type;
  try {
    std::tie(facts.frame, facts.maps) = scope_.broadcaster().join(frames);
  } catch (const Mismatch& mismatch) {
    throw node.place.mistake(mismatch.what());
  }
  return facts;
}

std::string Binder::units_of_call(const Node& node) const {
  if (node.text == masking_function) return facts_[node.arguments.front()].units;
  const Units rule = functions().at(node.text).units;
  if (rule == Units::never) return "";
  std::vector<std::string> terms;
  for (const std::size_t argument : node.arguments | std::views::drop(rule == Units::of_branches ? 1 : 0)) {
    if (!facts_[argument].is_constant || rule == Units::if_all_have_them) terms.push_back(facts_[argument].units);
  }
  return units_of_sum(terms);
}

// Empty unless this axis of a node has the groups of a key.
std::string Binder::key_of(std::size_t number, std::size_t axis_number) const {
  const FrameAxis& axis = facts_[number].frame.axes[axis_number];
  if (axis.name.empty() || axis.length <= (axis.is_sliced ? 1 : 0) || scope_.broadcaster().home().find(axis.name))
    return "";
  auto recorded = axis.coordinate({0, 1}).value_or(Coordinate{}).attributes;
  if (axis_number == 0 && recorded.contains("key")) {
    const std::string& beside = recorded["key_path"];
    const std::string path = without_subscript(beside);
    if (!path.empty() && scope_.has_beside(path)) return fmt::format("`{}`{}", path, beside.substr(path.size()));
    std::string file;
    if (const Named* result = facts_[tree_[number].first].array) {
      result->source()->for_each_part([&](const Part& part) {
        if (file.empty()) file = part.file;
      });
    }
    return key_from_here(recorded["key"], file);
  }
  // Other programs record no key, but call the groups of a time by its field.
  if (!time_fields().contains(axis.name)) return "";
  for (const FrameAxis& other : scope_.broadcaster().home().axes) {
    const auto times = other.length > 0 ? other.coordinate({0, 1}) : std::nullopt;
    if (times && TimeScale::parse(times->units, times->calendar)) return fmt::format("`{}`.{}", other.name, axis.name);
  }
  return "";
}

void Binder::look_up(std::size_t number) {
  const Frame table_frame = facts_[number].frame;
  if (!looks_up_ || table_frame.axes.empty()) return;
  std::size_t group_axis = 0;
  std::string key = key_of(number, group_axis);
  while (key.empty() && ++group_axis < table_frame.axes.size()) key = key_of(number, group_axis);
  if (key.empty()) return;
  const FrameAxis& axis = table_frame.axes[group_axis];

  const Node& node = tree_[number];
  const auto refusal = [&](std::string_view reason) {
    return node.place.mistake(fmt::format("{} is looked up by its key {}, but {}", table_frame.owner, key, reason));
  };
  std::vector<long double> groups = groups_along(axis);
  if (groups.empty()) {
    throw refusal(fmt::format("its dimension {} has neither distinct whole numbers nor the seasons {}", axis.name,
                              fmt::join(season_names, ", ")));
  }
  Binder keys(scope_, false);
  const bool is_given = scope_.context().step.bindings.contains(axis.name);
  if (!is_given && key.starts_with('<'))
    throw refusal(fmt::format("that was an array; give it as --let {}=INPUT", axis.name));
  if (!is_given) {
    const auto recorded = axis.coordinate({0, 1}).value_or(Coordinate{}).attributes;
    if (const std::string lacking = first_lacking_name(recorded, scope_.context().step); !lacking.empty())
      throw refusal(
          fmt::format("that needs an array which was given by name, as with --let {}; give it again", lacking));
  }
  try {
    const Script script{node.place.script->option, is_given ? '`' + axis.name + '`' : key};
    if (script.text.starts_with('`')) {
      keys.take(script);
    } else {
      keys.take_input_or_expression(script);
    }
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    throw refusal(
        fmt::format("that fails ({}); --let {}=INPUT gives the keys", cause.substr(0, cause.find('\n')), axis.name));
  }

  const Compiled compiled = compile_table(number, group_axis);
  std::shared_ptr<const Derived> table = compiled.source;
  if (scope_.take_room(Held::bytes_for(*table))) table = std::make_shared<Held>(table);
  Frame frame{.owner = table_frame.owner, .axes = keys.frame().axes};
  for (FrameAxis& own : frame.axes) own.is_of_keys = !own.is_sliced;
  for (const FrameAxis& other : table_frame.axes) {
    if (&other != &axis) frame.axes.push_back(other);
  }
  const auto key_values = scope_.context().whole_of(keys.compile_alone(keys.tree_.size() - 1).source);
  const auto lookup = std::make_shared<Lookup>(frame.schema(), table, std::move(groups), key_values);
  facts_[number] = facts_of(scope_.keep(lookup, std::move(frame)));
  scope_.context().note_lookup(table_frame.owner, key);
}

}  // namespace shardrun::expression
