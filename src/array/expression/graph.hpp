// Collects an expression's instructions, and makes a program of them. An instruction that is asked for twice is made
// once, and one whose result is known already is not made at all.
#pragma once

#include <map>
#include <vector>

#include "kernels/expression/program.hpp"

namespace shardrun::expression {

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Word> constants;
  int slots = 0;
  bool can_fault = false;

  // There is an access for each operand, and then one for the result.
  Evaluate job(const std::vector<Access>& accesses, Index size, std::int64_t* fault = nullptr) const {
    return {.instructions = instructions.data(),
            .instruction_count = static_cast<int>(instructions.size()),
            .slots = slots,
            .constants = constants.data(),
            .constant_count = static_cast<int>(constants.size()),
            .operand_count = static_cast<int>(accesses.size()) - 1,
            .accesses = accesses.data(),
            .size = size,
            .fault = fault};
  }
};

class Graph {
 public:
  using Id = std::size_t;

  // The constant 0, which also says that nothing is missing or at fault.
  static constexpr Id zero = 0;

  Graph() { constant(0); }

  Id constant(Word word);
  Id real(double value) { return constant(bits_of(value)); }
  // `op` is load or load_missing.
  Id load(Op op, std::size_t operand);
  Id make(Op op, Id a, Id b = zero, Id c = zero);

  std::optional<Word> constant_of(Id id) const { return entries_[id].constant; }

  // Leaves out what the three do not need. Nothing if that takes more than `most_slots`.
  std::optional<Program> finish(Id value, Id missing, Id fault) const;

 private:
  struct Entry {
    std::optional<Word> constant;
    Op op = Op::load;
    std::size_t operand = 0;
    std::array<Id, 3> arguments{};

    auto operator<=>(const Entry&) const = default;
  };

  Id add(const Entry& entry);
  std::optional<Id> shortcut(Op op, Id a, Id b, Id c) const;

  std::vector<Entry> entries_;  // each after its arguments
  std::map<Entry, Id> ids_;
};

}  // namespace shardrun::expression
