// A compiled expression, as the CPU's and the GPU's interpreters run it.
//
// It is a straight list of instructions on 64-bit words, which are float64, integers, or truth values (0 and 1).
// Whether a value is missing, and whether an integer has overflowed, are words like any other: the compiler adds
// instructions for them only where they can happen.
#pragma once

#include <bitset>
#include <span>

#include "kernels/backend.hpp"
#include "kernels/output.hpp"

namespace shardrun::expression {

// clang-format off
enum class Op : std::uint8_t {
  load, load_missing,  // of the operand whose number is the first argument
  store,               // the first argument, or the mark for missing values if the second is true
  check,               // a word that is not zero is the number of a fault
  // Operators of a few instructions
  select, bit_and, bit_or, bit_xor,
  add, subtract, multiply, divide, sqrt, hypot, minimum, maximum, copysign, floor, ceil, trunc, rint,
  less, less_equal, equal, not_equal,
  add_whole, subtract_whole, multiply_whole, less_whole, equal_whole, shift_left, shift_right,
  from_signed, from_unsigned, to_signed, has_wrapped, sum_wrapped, product_wrapped, first_fault,
  // Operators of dozens
  fmod, divide_whole, modulo_whole, power_whole, power, cbrt, exp, exp2, expm1, log, log2, log10, log1p,
  sin, cos, tan, arcsin, arccos, arctan2, sinh, cosh, tanh, arcsinh, arccosh, arctanh,
};
// clang-format on

SHARDRUN_HD constexpr bool is_costly(Op op) { return op >= Op::fmod; }

using Word = std::uint64_t;

// A slot holds a word for each value that is being worked on. An argument from `most_slots` on is a constant.
inline constexpr int most_slots = 96;

struct alignas(8) Instruction {
  Op op = Op::load;
  std::uint8_t slot : 7 = 0;          // for the result
  std::uint8_t is_passed_on : 1 = 0;  // only the next instruction takes the result, so it can stay in registers
  std::uint16_t arguments[3] = {most_slots, most_slots, most_slots};

  SHARDRUN_HD bool is_load() const { return op == Op::load || op == Op::load_missing; }
};

inline void mark_results_passed_on(std::span<Instruction> instructions) {
  std::bitset<most_slots> read_later;  // by the instructions after the next one
  for (std::size_t i = instructions.size(); i-- > 1;) {
    const Instruction& next = instructions[i];
    if (next.op != Op::store && next.op != Op::check) read_later[next.slot] = false;
    instructions[i - 1].is_passed_on = !read_later[instructions[i - 1].slot] && !is_costly(next.op);
    for (const int argument : next.arguments) {
      if (!next.is_load() && argument < most_slots) read_later[argument] = true;
    }
  }
}

// Where the values of a box lie in memory, in the box's row-major order.
struct Access {
  static constexpr int most_axes = 4;

  void* data = nullptr;
  Missing missing;
  Type type = Type::f64;
  int axes = 1;
  // The innermost axis comes first. Strides count values, and are zero along an axis that is broadcast.
  Index lengths[most_axes] = {1, 1, 1, 1};
  Index strides[most_axes] = {};

  SHARDRUN_HD Index offset_of(Index at) const {
    Index offset = 0;
    int axis = 0;
    for (; axis + 1 < axes; ++axis) {
      const auto outer = static_cast<Index>(static_cast<Word>(at) / static_cast<Word>(lengths[axis]));
      offset += (at - outer * lengths[axis]) * strides[axis];
      at = outer;
    }
    return offset + at * strides[axis];
  }
};

// Calls visit(Bits<T>{}), for work that depends only on the size of a type.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Visit>
SHARDRUN_HD void with_bits_of(Type type, const Visit& visit) {
  const Index bytes = size_of(type);
  if (bytes < 4) return bytes == 1 ? visit(std::uint8_t{}) : visit(std::uint16_t{});
  bytes == 4 ? visit(std::uint32_t{}) : visit(std::uint64_t{});
}

template <class T>
SHARDRUN_HD Word word_of(T value) {
  if constexpr (is_float_v<T>) {
    return bits_of(static_cast<double>(static_cast<Arithmetic<T>>(value)));
  } else {
    return static_cast<Word>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

// The type holds the value exactly. Devices differ in the NaN that they make, so all become one.
template <class T>
SHARDRUN_HD Bits<T> stored_bits(Word word, Word is_missing, Bits<T> mark) {
  auto bits = static_cast<Bits<T>>(word);
  if constexpr (is_float_v<T>) {
    const auto value = same_bits<double>(word);
    bits = bits_of(static_cast<T>(static_cast<Arithmetic<T>>(value)));
    bits = std::isnan(value) ? bits_of(fill_value<T>()) : bits;
  }
  return is_missing != 0 ? mark : bits;
}

// Runs a program on every value of a box. All pointers are to the device's memory, but for the instructions, the
// constants and the accesses of a short program, which stay on the host.
struct Evaluate {
  static constexpr int fault_bits = 16;
  // A short program travels in the parameters of a GPU's kernel, and its slots fit any GPU's shared memory.
  static constexpr int short_instructions = 96;
  static constexpr int short_constants = 32;
  static constexpr int short_operands = 8;
  static constexpr int short_slots = 12;

  const Instruction* instructions = nullptr;
  int instruction_count = 0;
  int slots = 0;
  const Word* constants = nullptr;
  int constant_count = 0;
  int operand_count = 0;
  const Access* accesses = nullptr;  // of each operand, and then of the result
  Index size = 0;
  // Lowered to the first value's index, followed by `fault_bits` with the number of its fault.
  std::int64_t* fault = nullptr;

  bool is_short() const {
    return instruction_count <= short_instructions && constant_count <= short_constants &&
           operand_count <= short_operands && slots <= short_slots;
  }

  SHARDRUN_HD void refuse(Index at, Word number) const {
    shared_min(fault, at << fault_bits | static_cast<Index>(number));
  }

  // The host needs no queue, so that any thread can read an expression's values.
  void run_on_host() const;
  void operator()(gpu::Loops& loops) const;

  void run([[maybe_unused]] Backend& backend) const {
#ifdef SHARDRUN_HAS_CUDA
    if (backend.is_gpu()) return run_kernel<gpu::Loops>(backend, *this);
#endif
    run_on_host();
  }
};

// One operator on the host, for constants.
Word apply(Op op, Word a, Word b, Word c);

}  // namespace shardrun::expression
