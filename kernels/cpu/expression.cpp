// The CPU's interpreter. Each instruction is one vectorised loop over a piece of the box that stays in the L1 cache.
#include <tuple>
#include <vector>

#include "kernels/backend_on.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/expression/operators.hpp"
#include "kernels/expression/put.hpp"

// Only CUDA can compile it.
extern template void shardrun::run_kernel<shardrun::gpu::Loops>(Backend&, const expression::Evaluate&);

namespace shardrun::expression {
namespace {

constexpr Index piece_words = 512;

struct Piece {
  Index first = 0;
  Index count = 0;
  Word* result = nullptr;  // it may be one of the arguments
  const Word* a = nullptr;
  const Word* b = nullptr;
  const Word* c = nullptr;
};

template <class Operator>
void for_each_word(const Piece piece, const Operator& operate) {
  if constexpr (requires { Operator::is_rare; }) {
    Word rare = 0;
    for (Index i = 0; i < piece.count; ++i)
      rare |= word_of(Operator::is_rare(Argument{piece.a[i]}, Argument{piece.b[i]}));
    if (rare == 0) return for_each_word(piece, [](double a, double b) { return Operator::usually(a, b); });
  }
#pragma GCC ivdep
#pragma GCC unroll 4
  for (Index i = 0; i < piece.count; ++i) piece.result[i] = call(operate, piece.a[i], piece.b[i], piece.c[i]);
}

// Calls visit(place in the piece, offset in memory) for each value.
template <class Visit>
void for_each_place(const Access& access, const Piece piece, const Visit visit) {
  const Index stride = access.strides[0];
  const Index length = access.lengths[0];
  const Index runs_in_line = access.axes > 1 ? access.lengths[1] : 1;
  const Index run_stride = access.strides[1];
  for (Index done = 0; done < piece.count;) {
    const Index run = access.axes > 1 ? (piece.first + done) / length : 0;
    Index step = piece.first + done - run * length;
    Index start = access.offset_of(run * length);
    // Runs may be as short as three values, so only the first of a line costs divisions.
    for (Index left = runs_in_line - run % runs_in_line; left > 0 && done < piece.count; --left) {
      const Index count = std::min(length - step, piece.count - done);
      const Index offset = start + step * stride;
      if (stride == 1) {
#pragma GCC ivdep
#pragma GCC unroll 4
        for (Index i = 0; i < count; ++i) visit(done + i, offset + i);
      } else {
#pragma GCC ivdep
        for (Index i = 0; i < count; ++i) visit(done + i, offset + i * stride);
      }
      done += count;
      start += run_stride;
      step = 0;
    }
  }
}

// A column of short rows, such as one of three coordinates. With a constant stride, whole vectors are loaded and
// shuffled.
template <Index Stride, class T>
bool try_load_column(const Access& access, const T* values, const Piece piece) {
  if (access.axes > 1 || access.strides[0] != Stride) return false;
#pragma GCC ivdep
  for (Index i = 0; i < piece.count; ++i) piece.result[i] = word_of(values[(piece.first + i) * Stride]);
  return true;
}

void load(const Access& access, const Piece piece) {
  with_type(access.type, [&]<class T>(T) {
    const auto* values = static_cast<const T*>(access.data);
    if constexpr (std::is_floating_point_v<T>) {
      if (try_load_column<2>(access, values, piece) || try_load_column<3>(access, values, piece) ||
          try_load_column<4>(access, values, piece))
        return;
    }
    for_each_place(access, piece, [=](Index i, Index offset) { piece.result[i] = word_of(values[offset]); });
  });
}

void load_missing(const Access& access, const Piece piece) {
  with_bits_of(access.type, [&]<class T>(T) {
    const auto* values = static_cast<const T*>(access.data);
    const auto mark = access.missing.value<T>();
    for_each_place(access, piece, [=](Index i, Index offset) { piece.result[i] = word_of(values[offset] == mark); });
  });
}

void store(const Access& access, const Piece piece) {
  const auto store_as = [&]<class T>(T) {
    auto* values = static_cast<Bits<T>*>(access.data);
    const auto mark = access.missing.value<Bits<T>>();
    for_each_place(access, piece,
                   [=](Index i, Index offset) { values[offset] = stored_bits<T>(piece.a[i], piece.b[i], mark); });
  };
  if (!is_float(access.type)) return with_bits_of(access.type, store_as);
  if (is_half(access.type)) return access.type == Type::f16 ? store_as(Half{}) : store_as(Bfloat16{});
  with_float_type(access.type, store_as);
}

void check(const Evaluate& job, const Piece piece) {
  Word any = 0;
  for (Index i = 0; i < piece.count; ++i) any |= piece.a[i];
  if (any == 0) return;
  const Word* found = std::find_if(piece.a, piece.a + piece.count, [](Word word) { return word != 0; });
  job.refuse(piece.first + (found - piece.a), *found);
}

using Loop = void (*)(const Piece& piece);

Loop loop_of(Op op) {
  const auto make = []<class Operator>(const Operator&) -> Loop {
    return [](const Piece& piece) { cpu::with_simd([&](auto) { for_each_word(piece, Operator{}); }); };
  };
  return is_costly(op) ? with_costly_operator(op, make) : with_cheap_operator(op, make);
}

}  // namespace

void Evaluate::run_on_host() const {
  const Index width = std::min(round_up(size, 8), piece_words);
  const Buffer memory = Buffer::host((slots + constant_count) * width * Index{sizeof(Word)});
  const auto room_of = [&](Index slot) { return memory.data<Word>() + slot * width; };
  // The words of each argument. Those of a slot may be an operand's own, where that has 64-bit values end to end.
  std::vector<const Word*> words(most_slots + constant_count);
  for (int i = 0; i < constant_count; ++i) {
    std::fill_n(room_of(slots + i), width, constants[i]);
    words[most_slots + i] = room_of(slots + i);
  }
  std::vector<Loop> loops(instruction_count);
  for (int i = 0; i < instruction_count; ++i) loops[i] = loop_of(instructions[i].op);
  for (Index first = 0; first < size; first += width) {
    for (int i = 0; i < instruction_count; ++i) {
      const Instruction& instruction = instructions[i];
      const auto [a, b, c] = instruction.arguments;
      Piece piece{.first = first, .count = std::min(width, size - first), .result = room_of(instruction.slot)};
      if (instruction.is_load()) {
        const Access& access = accesses[a];
        words[instruction.slot] = piece.result;
        if (instruction.op == Op::load_missing) {
          cpu::with_simd([&](auto) { load_missing(access, piece); });
        } else if (size_of(access.type) == 8 && access.axes == 1 && access.strides[0] == 1) {
          words[instruction.slot] = static_cast<const Word*>(access.data) + first;
        } else {
          cpu::with_simd([&](auto) { load(access, piece); });
        }
        continue;
      }
      std::tie(piece.a, piece.b, piece.c) = std::tie(words[a], words[b], words[c]);
      if (instruction.op == Op::store) {
        cpu::with_simd([&](auto) { store(accesses[operand_count], piece); });
      } else if (instruction.op == Op::check) {
        cpu::with_simd([&](auto) { check(*this, piece); });
      } else {
        loops[i](piece);
        words[instruction.slot] = piece.result;
      }
    }
  }
}

Word apply(Op op, Word a, Word b, Word c) {
  Word result = 0;
  loop_of(op)({.count = 1, .result = &result, .a = &a, .b = &b, .c = &c});
  return result;
}

}  // namespace shardrun::expression

template void shardrun::run_kernel<shardrun::cpu::Loops>(Backend&, const elementwise::Put&);
