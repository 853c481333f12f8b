// The GPU's interpreter. A thread takes a few values through the whole program, with the latest result in
// registers and the others in shared memory. No thread reads another's slots, so there are no barriers.
#include "kernels/backend_on.hpp"
#include "kernels/cuda/loops.cuh"
#include "kernels/expression/operators.hpp"
#include "kernels/expression/put.hpp"

namespace shardrun {
namespace expression {
namespace {

// One copy of this serves all the values, which keeps the kernel short and spares its registers.
// Without `inline`, nvcc leaves a host stub of it in the library, and such a stub calls exit().
inline __device__ __noinline__ Word apply_costly(Op op, Word a, Word b, Word c) {
  return with_costly_operator(op, [&](const auto& operate) { return call(operate, a, b, c); });
}

// A kernel's parameters are read through a cache of their own, sooner and with fewer registers than other memory.
struct ShortProgram {
  Word instructions[Evaluate::short_instructions]{};
  Word constants[Evaluate::short_constants]{};
  Access accesses[Evaluate::short_operands + 1];

  explicit ShortProgram(const Evaluate& job) {
    std::transform(job.instructions, job.instructions + job.instruction_count, instructions,
                   same_bits<Word, Instruction>);
    std::copy_n(job.constants, job.constant_count, constants);
    std::copy_n(job.accesses, job.operand_count + 1, accesses);
  }
};

struct LongProgram {
  const Word* instructions;  // each is read as one word
  const Word* constants;
  const Access* accesses;
};

// A thread's values lie a block's width apart, so a warp's accesses coalesce at any alignment. They share the cost of
// decoding each instruction, and their loads are in flight together.
template <int Threads, int Values, class Program>
class Interpreter {
 public:
  using Words = Run<Word, Values>;

  __device__ Interpreter(const Evaluate& job, const Program& program, Word* shared)
      : job_(job),
        program_(program),
        slots_(shared + threadIdx.x),
        first_(Index{blockIdx.x} * Threads * Values + threadIdx.x) {}

  // The program loads one operand after another, and would wait for the memory each time. So a thread for each
  // operand asks the cache for what a later block will need.
  __device__ void prefetch() const {
    constexpr int blocks_ahead = 256;
    constexpr int sector_bytes = 32;
    const Index later = (Index{blockIdx.x} + blocks_ahead) * Threads * Values;
    if (static_cast<int>(threadIdx.x) >= job_.operand_count || later + Threads * Values >= job_.size) return;
    const Access& access = program_.accesses[threadIdx.x];
    const Index step = access.strides[0] * size_of(access.type);
    if (access.axes == 1 && step > 0 && step <= sector_bytes)
      gpu::prefetch_range(static_cast<const char*>(access.data) + later * step, step * Threads * Values);
  }

  __device__ void run(const Instruction instruction) {
    const Op op = instruction.op;
    const int a = instruction.arguments[0];
    const int b = instruction.arguments[1];
    const int c = instruction.arguments[2];
    if (op == Op::store) return store(program_.accesses[job_.operand_count], read(a), read(b));
    if (op == Op::check) return check(read(a));
    if (is_costly(op)) {
#pragma unroll 1
      for (int i = 0; i < Values; ++i)
        place(instruction.slot, i) = apply_costly(op, kept(a, i), kept(b, i), kept(c, i));
      latest_ = kept(instruction.slot);
      latest_slot_ = instruction.slot;
      return;
    }
    if (instruction.is_load()) {
      load(program_.accesses[a], instruction.slot, op == Op::load_missing);
    } else {
      with_cheap_operator(op, [&](const auto& operate) {
        // Arguments that the operator does not take are never read.
        const Words third = read(c);
        const Words second = read(b);
        const Words first = read(a);
#pragma unroll
        for (int i = 0; i < Values; ++i) latest_[i] = call(operate, first[i], second[i], third[i]);
      });
    }
    latest_slot_ = instruction.slot;
    if (instruction.is_passed_on) return;
#pragma unroll
    for (int i = 0; i < Values; ++i) place(instruction.slot, i) = latest_[i];
  }

 private:
  __device__ bool is_whole_block() const { return (Index{blockIdx.x} + 1) * Threads * Values <= job_.size; }
  __device__ Index index_of(int i) const { return first_ + i * Threads; }
  __device__ Word& place(int slot, int i) const { return slots_[(slot * Values + i) * Threads]; }
  __device__ Word constant(int argument) const { return program_.constants[argument - most_slots]; }
  __device__ Word kept(int argument, int i) const {
    return argument < most_slots ? place(argument, i) : constant(argument);
  }

  __device__ Words kept(int slot) const {
    Words words;
#pragma unroll
    for (int i = 0; i < Values; ++i) words[i] = place(slot, i);
    return words;
  }

  __device__ Words read(int argument) const {
    if (argument == latest_slot_) return latest_;
    if (argument < most_slots) return kept(argument);
    Words words;
    const Word word = constant(argument);
#pragma unroll
    for (int i = 0; i < Values; ++i) words[i] = word;
    return words;
  }

  // Calls visit(number of the value, its address, whether it exists) for each. A value beyond the end stands for the
  // last one. It may overwrite the spare slot.
  template <class T, class Visit>
  __device__ void for_each_address(const Access& access, int spare_slot, const Visit& visit) const {
    auto* data = static_cast<T*>(access.data);
    if (access.axes == 1 && is_whole_block()) {
      const Index stride = access.strides[0];
      data += first_ * stride;
#pragma unroll
      for (int i = 0; i < Values; ++i, data += stride * Threads) visit(i, data, true);
      return;
    }
    // Unrolling the divisions would take registers from the whole kernel.
#pragma unroll 1
    for (int i = 0; i < Values; ++i) place(spare_slot, i) = access.offset_of(std::min(index_of(i), job_.size - 1));
#pragma unroll
    for (int i = 0; i < Values; ++i) visit(i, data + static_cast<Index>(place(spare_slot, i)), index_of(i) < job_.size);
  }

  __device__ void load(const Access& access, int slot, bool wants_missing) {
    with_bits_of(access.type, [&]<class T>(T) {
      for_each_address<T>(access, slot, [&](int i, const T* address, bool) { latest_[i] = __ldg(address); });
    });
    if (wants_missing) {
      const Word mark = access.missing.bits;
#pragma unroll
      for (int i = 0; i < Values; ++i) latest_[i] = word_of(latest_[i] == mark);
      return;
    }
    with_type(access.type, [&]<class T>(T) {
#pragma unroll
      for (int i = 0; i < Values; ++i) latest_[i] = word_of(same_bits<T>(static_cast<Bits<T>>(latest_[i])));
    });
  }

  __device__ void store(const Access& access, Words words, const Words& missing) const {
    with_type(access.type, [&]<class T>(T) {
      const auto mark = access.missing.value<Bits<T>>();
#pragma unroll
      for (int i = 0; i < Values; ++i) words[i] = stored_bits<T>(words[i], missing[i], mark);
    });
    with_bits_of(access.type, [&]<class T>(T) {
      constexpr int spare_slot = 0;  // since no instruction comes after this one
      for_each_address<T>(access, spare_slot, [&](int i, T* address, bool exists) {
#ifdef __CUDA_ARCH__  // clang declares __stcg only for the device
        if (exists) __stcg(address, static_cast<T>(words[i]));
#endif
      });
    });
  }

  __device__ void check(const Words& faults) const {
#pragma unroll
    for (int i = 0; i < Values; ++i) {
      if (faults[i] != 0 && index_of(i) < job_.size) job_.refuse(index_of(i), faults[i]);
    }
  }

  const Evaluate& job_;
  const Program& program_;
  Word* slots_;
  Index first_;
  Words latest_{};  // the result of the last instruction
  int latest_slot_ = -1;
};

template <int Threads, int Values, class Program>
__global__ void __launch_bounds__(Threads, 6)
    evaluate_kernel(const __grid_constant__ Evaluate job, const __grid_constant__ Program program) {
  extern __shared__ Word shared_slots[];
  Interpreter<Threads, Values, Program> interpreter(job, program, shared_slots);
  interpreter.prefetch();
#pragma unroll 1
  for (int i = 0; i < job.instruction_count; ++i) interpreter.run(same_bits<Instruction>(program.instructions[i]));
}

// Returns false if the slots do not fit the shared memory.
template <int Threads, int Values, class Program>
bool try_launch(const gpu::Stream& stream, const Evaluate& job, const Program& program) {
  constexpr int allowed_by_default = 48 << 10;
  const auto kernel = evaluate_kernel<Threads, Values, Program>;
  const int shared_bytes = job.slots * Threads * Values * static_cast<int>(sizeof(Word));
  if (shared_bytes > stream.shared_bytes) return false;
  if (shared_bytes > allowed_by_default) stream.allow_all_shared_memory(kernel);
  stream.launch(kernel, static_cast<unsigned>(ceil_div(job.size, Threads * Values)), Threads, shared_bytes, job,
                program);
  return true;
}

bool try_launch(const gpu::Stream& stream, const Evaluate& job) {
  if (job.is_short()) return try_launch<128, 8>(stream, job, ShortProgram(job));
  const LongProgram program{reinterpret_cast<const Word*>(job.instructions), job.constants, job.accesses};
  return try_launch<128, 8>(stream, job, program) || try_launch<gpu::warp_size, 4>(stream, job, program);
}

}  // namespace

void Evaluate::operator()(gpu::Loops& loops) const {
  if (!try_launch(loops.stream, *this))
    throw std::runtime_error("this GPU has too little shared memory for the expression; use --device cpu");
}

}  // namespace expression

template void run_kernel<gpu::Loops>(Backend&, const expression::Evaluate&);
template void run_kernel<gpu::Loops>(Backend&, const elementwise::Put&);

}  // namespace shardrun
