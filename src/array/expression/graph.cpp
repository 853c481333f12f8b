#include "array/expression/graph.hpp"

#include <set>

namespace shardrun::expression {

Graph::Id Graph::add(const Entry& entry) {
  const auto [found, is_new] = ids_.emplace(entry, entries_.size());
  if (is_new) entries_.push_back(entry);
  return found->second;
}

Graph::Id Graph::constant(Word word) { return add({.constant = word}); }

Graph::Id Graph::load(Op op, std::size_t operand) { return add({.op = op, .operand = operand}); }

// These rules remove the bookkeeping for missing values and faults wherever there can be none.
std::optional<Graph::Id> Graph::shortcut(Op op, Id a, Id b, Id c) const {
  const auto includes = [&](Id whole, Id part) {
    const Entry& entry = entries_[whole];
    return part == zero || part == whole || (entry.op == Op::bit_or && std::ranges::count(entry.arguments, part) > 0);
  };
  if (op == Op::select && constant_of(a)) return a == zero ? c : b;
  if (op == Op::select && (b == c || (a == b && c == zero))) return b;
  if (op == Op::bit_or && includes(a, b)) return a;
  if (op == Op::bit_or && includes(b, a)) return b;
  if (op == Op::bit_and && (a == zero || b == zero)) return zero;
  return {};
}

Graph::Id Graph::make(Op op, Id a, Id b, Id c) {
  if (const auto known = shortcut(op, a, b, c)) return *known;
  if (constant_of(a) && constant_of(b) && constant_of(c))
    return constant(apply(op, *constant_of(a), *constant_of(b), *constant_of(c)));
  return add({.op = op, .arguments = {a, b, c}});
}

std::optional<Program> Graph::finish(Id value, Id missing, Id fault) const {
  std::vector<Entry> entries = entries_;
  if (fault != zero) entries.push_back({.op = Op::check, .arguments = {fault}});
  entries.push_back({.op = Op::store, .arguments = {value, missing}});

  // The last entry that takes each as an argument, or zero if it is not needed.
  std::vector<Id> last_use(entries.size());
  const auto is_needed = [&](Id id) { return last_use[id] > 0 || id >= entries_.size(); };
  for (Id id = entries.size(); id-- > 0;) {
    if (!is_needed(id)) continue;
    for (const Id argument : entries[id].arguments) last_use[argument] = std::max(last_use[argument], id);
  }

  Program program{.can_fault = fault != zero};
  std::vector<std::uint16_t> places(entries.size());
  std::set<int> free_slots;
  for (Id id = 0; id < entries.size(); ++id) {
    const Entry& entry = entries[id];
    if (!is_needed(id)) continue;
    if (entry.constant) {
      places[id] = static_cast<std::uint16_t>(most_slots + program.constants.size());
      program.constants.push_back(*entry.constant);
      continue;
    }
    Instruction& instruction = program.instructions.emplace_back(Instruction{.op = entry.op});
    for (std::size_t i = 0; i < entry.arguments.size(); ++i) {
      const Id argument = entry.arguments[i];
      instruction.arguments[i] = places[argument];
      if (last_use[argument] == id && places[argument] < most_slots) free_slots.insert(places[argument]);
    }
    if (instruction.is_load()) instruction.arguments[0] = static_cast<std::uint16_t>(entry.operand);
    if (id >= entries_.size()) continue;
    if (free_slots.empty()) free_slots.insert(program.slots++);
    if (program.slots > most_slots) return {};
    places[id] = instruction.slot = static_cast<std::uint8_t>(free_slots.extract(free_slots.begin()).value());
  }
  mark_results_passed_on(program.instructions);
  return program;
}

}  // namespace shardrun::expression
