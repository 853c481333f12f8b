// Any text must be refused with a message, or give a tree that compiles and runs without touching other memory.
#include <cstdint>
#include <cstdlib>

#include "array/expression/functions.hpp"

namespace {

using namespace shardrun;
using namespace shardrun::expression;

constexpr std::array operand_types{Type::f64, Type::i64, Type::u64};

// Every name is one of three operands, and slices are passed over.
Term term_of(const Node& node, const std::vector<Term>& arguments, Terms& terms) {
  if (node.kind == Node::Kind::number) return terms.number(node.text);
  if (node.kind == Node::Kind::subscript) return arguments.at(0);
  if (node.kind == Node::Kind::comparison) return terms.compare(node.relations.at(0), arguments.at(0), arguments.at(1));
  if (node.kind == Node::Kind::name) {
    const std::size_t number = node.text.size() % operand_types.size();
    return {Domain::of(operand_types.at(number)), terms.graph.load(Op::load, number),
            terms.graph.load(Op::load_missing, number)};
  }
  const auto function = functions().find(node.text);
  if (function == functions().end() || arguments.size() < function->second.least_arguments ||
      arguments.size() > function->second.most_arguments)
    throw node.place.mistake("no such call");
  return function->second.compile(terms, arguments);
}

void run(const Program& program, Type type) {
  std::array<Word, 6> values{0, 1, 64, Word{1} << 63, ~Word{0}, bits_of(-2.5)};
  std::array<Word, 6> results{};
  std::vector<Access> accesses;
  accesses.reserve(operand_types.size() + 1);
  for (const Type own : operand_types) accesses.push_back({values.data(), {true, 64}, own, 1, {6}, {1}});
  accesses.push_back({results.data(), {}, type, 1, {6}, {1}});
  std::int64_t fault = no_index;
  program.job(accesses, std::ssize(values), &fault).run_on_host();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    Tree tree;
    parse({"expr", std::string(reinterpret_cast<const char*>(data), size)}, tree);
    if (tree.empty() || tree.back().first != 0) std::abort();
    Terms terms;
    std::vector<Term> results;
    for (const Node& node : tree) {
      std::vector<Term> arguments;
      arguments.reserve(node.arguments.size());
      for (const std::size_t argument : node.arguments) arguments.push_back(results.at(argument));
      terms.place = node.place;
      results.push_back(term_of(node, arguments, terms));
    }
    const Term& root = results.back();
    if (const auto program = terms.graph.finish(root.value, root.missing, root.fault))
      run(*program, root.result_type());
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
