// The GPU's interpreter. A thread takes a few values through the whole program, with their slots in shared memory. No
// thread reads another's slots, so there are no barriers.
#include "kernels/backend_on.hpp"
#include "kernels/cuda/loops.cuh"
#include "kernels/expression/operators.hpp"
#include "kernels/expression/put.hpp"

namespace shardrun {
namespace expression {
namespace {

// They share the cost of decoding each instruction, and their loads are in flight together.
constexpr int values_a_thread = 4;

using Words = Run<Word, values_a_thread>;

// One copy of these serves all the values, which keeps the kernel short and spares its registers.
__device__ __noinline__ Word apply_costly(Op op, Word a, Word b, Word c) {
  return with_costly_operator(op, [&](const auto& operate) { return call(operate, a, b, c); });
}

// A thread's values lie a block's width apart, so a warp's accesses coalesce at any alignment.
template <int Threads>
class Interpreter {
 public:
  __device__ Interpreter(const Evaluate& job, Word* shared)
      : job_(job), slots_(shared + threadIdx.x), first_(Index{blockIdx.x} * Threads * values_a_thread + threadIdx.x) {}

  // The program loads one operand after another, and would wait for the memory each time.
  __device__ void prefetch() const {
    const Index at = first_ + threadIdx.x * (values_a_thread - 1);
    for (int i = 1; i < job_.operand_count && at < job_.size; ++i) {
      const Access& access = job_.accesses[i];
      if (access.axes == 1)
        gpu::prefetch(static_cast<const char*>(access.data) + at * access.strides[0] * size_of(access.type));
    }
  }

  __device__ void run(const Instruction instruction) {
    const Op op = instruction.op;
    const int first = instruction.arguments[0];
    if (op == Op::load || op == Op::load_missing)
      return write(instruction.slot, load(job_.accesses[first], op == Op::load_missing));
    if (op == Op::store) return store(job_.accesses[job_.operand_count], read(first), read(instruction.arguments[1]));
    if (op == Op::check) return check(read(first));
    if (is_costly(op)) {
#pragma unroll 1
      for (int i = 0; i < values_a_thread; ++i) {
        place(instruction.slot, i) =
            apply_costly(op, read(first, i), read(instruction.arguments[1], i), read(instruction.arguments[2], i));
      }
      return;
    }
    with_cheap_operator(op, [&](const auto& operate) {
      // Arguments that the operator does not take are never read.
      Words a = read(first);
      const Words b = read(instruction.arguments[1]);
      const Words c = read(instruction.arguments[2]);
#pragma unroll
      for (int i = 0; i < values_a_thread; ++i) a[i] = call(operate, a[i], b[i], c[i]);
      write(instruction.slot, a);
    });
  }

 private:
  __device__ Index index_of(int i) const { return first_ + i * Threads; }
  __device__ Word& place(int slot, int i) const { return slots_[(slot * values_a_thread + i) * Threads]; }

  __device__ Word read(int argument, int i) const {
    return argument < most_slots ? place(argument, i) : __ldg(job_.constants + (argument - most_slots));
  }

  __device__ Words read(int argument) const {
    Words words;
#pragma unroll
    for (int i = 0; i < values_a_thread; ++i) words[i] = read(argument, i);
    return words;
  }

  __device__ void write(int slot, const Words& words) {
#pragma unroll
    for (int i = 0; i < values_a_thread; ++i) place(slot, i) = words[i];
  }

  // A value beyond the end stands for the last one.
  __device__ Run<Index, values_a_thread> offsets_in(const Access& access) const {
    Run<Index, values_a_thread> offsets;
    const bool is_straight = access.axes == 1;
    const Index stride = access.strides[0];
#pragma unroll
    for (int i = 0; i < values_a_thread; ++i) {
      const Index at = std::min(index_of(i), job_.size - 1);
      offsets[i] = is_straight ? at * stride : access.offset_of(at);
    }
    return offsets;
  }

  __device__ Words load(const Access& access, bool wants_missing) const {
    const auto offsets = offsets_in(access);
    Words words;
    with_type(access.type, [&]<class T>(T) {
      Run<Bits<T>, values_a_thread> bits;
#pragma unroll
      for (int i = 0; i < values_a_thread; ++i) bits[i] = __ldg(static_cast<const Bits<T>*>(access.data) + offsets[i]);
#pragma unroll
      for (int i = 0; i < values_a_thread; ++i)
        words[i] = wants_missing ? word_of(access.missing.is(bits[i])) : word_of(same_bits<T>(bits[i]));
    });
    return words;
  }

  __device__ void store(const Access& access, const Words& words, const Words& missing) const {
    const auto offsets = offsets_in(access);
    with_type(access.type, [&]<class T>(T) {
      auto* values = static_cast<Bits<T>*>(access.data);
      const auto mark = access.missing.value<Bits<T>>();
#pragma unroll
      for (int i = 0; i < values_a_thread; ++i) {
        if (index_of(i) < job_.size) values[offsets[i]] = stored_bits<T>(words[i], missing[i], mark);
      }
    });
  }

  __device__ void check(const Words& faults) const {
#pragma unroll
    for (int i = 0; i < values_a_thread; ++i) {
      if (faults[i] != 0 && index_of(i) < job_.size) job_.refuse(index_of(i), faults[i]);
    }
  }

  const Evaluate& job_;
  Word* slots_;
  Index first_;
};

template <int Threads>
__global__ void __launch_bounds__(Threads, 8) evaluate_kernel(const __grid_constant__ Evaluate job) {
  extern __shared__ Word shared_slots[];
  Interpreter<Threads> interpreter(job, shared_slots);
  interpreter.prefetch();
  for (int i = 0; i < job.instruction_count; ++i) interpreter.run(job.instructions[i]);
}

template <int Threads>
constexpr std::size_t shared_bytes_of(const Evaluate& job) {
  return job.slots * sizeof(Words) * Threads;
}

template <int Threads>
void launch(const gpu::Stream& stream, const Evaluate& job) {
  constexpr std::size_t allowed_by_default = 48 << 10;
  if (shared_bytes_of<Threads>(job) > allowed_by_default) stream.allow_all_shared_memory(evaluate_kernel<Threads>);
  const auto blocks = static_cast<unsigned>(ceil_div(job.size, Threads * values_a_thread));
  stream.launch(evaluate_kernel<Threads>, blocks, Threads, shared_bytes_of<Threads>(job), job);
}

}  // namespace

void Evaluate::operator()(gpu::Loops& loops) const {
  constexpr int usual_threads = 128;
  if (shared_bytes_of<usual_threads>(*this) <= static_cast<std::size_t>(loops.stream.shared_bytes))
    return launch<usual_threads>(loops.stream, *this);
  launch<gpu::warp_size>(loops.stream, *this);
}

}  // namespace expression

template void run_kernel<gpu::Loops>(Backend&, const expression::Evaluate&);
template void run_kernel<gpu::Loops>(Backend&, const elementwise::Put&);

}  // namespace shardrun
