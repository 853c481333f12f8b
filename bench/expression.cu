// Times expressions on data already on the GPU, beside a plain copy, and checks each result against the CPU's.
// Usage: bench_expression [millions of rows, default 256]
#include <cstdio>
#include <string>

#include "bench/timing.cuh"
#include "kernels/cuda/for_each.cuh"
#include "kernels/expression/program.hpp"
#include "kernels/random.hpp"

namespace shardrun::bench {
namespace {

using namespace expression;

constexpr std::uint16_t zero = most_slots;
constexpr std::uint16_t two = most_slots + 1;
constexpr std::uint16_t one_bit = most_slots + 2;

// The instructions that the compiler gives for each expression.
struct Case {
  const char* text;
  Type type;
  int operands;
  bool are_columns;  // of one array
  std::vector<Instruction> instructions;
};

std::vector<Case> cases() {
  using enum Op;
  const std::vector<Instruction> product{{load, 0, 0, {0, zero, zero}},
                                         {load, 1, 0, {1, zero, zero}},
                                         {multiply, 0, 0, {0, 1, zero}},
                                         {add, 0, 0, {0, two, zero}},
                                         {store, 0, 0, {0, zero, zero}}};
  const auto of_two = [](Op op) {
    return std::vector<Instruction>{{load, 0, 0, {0, zero, zero}},
                                    {load, 1, 0, {1, zero, zero}},
                                    {op, 0, 0, {0, 1, zero}},
                                    {store, 0, 0, {0, zero, zero}}};
  };
  const auto of_one = [](Op op) {
    return std::vector<Instruction>{
        {load, 0, 0, {0, zero, zero}}, {op, 0, 0, {0, zero, zero}}, {store, 0, 0, {0, zero, zero}}};
  };
  const std::vector<Instruction> squares{
      {load, 0, 0, {0, zero, zero}},       {multiply, 1, 0, {0, 0, zero}}, {load, 2, 0, {1, zero, zero}},
      {multiply, 2, 0, {2, 2, zero}},      {add, 1, 0, {1, 2, zero}},      {load, 2, 0, {2, zero, zero}},
      {multiply, 2, 0, {2, 2, zero}},      {add, 1, 0, {1, 2, zero}},      {less, 0, 0, {zero, 0, zero}},
      {bit_xor, 0, 0, {0, one_bit, zero}}, {store, 0, 0, {1, 0, zero}}};
  return {{"a * b + 2", Type::f32, 2, false, product},
          {"a * b + 2", Type::f64, 2, false, product},
          {"hypot(u, v)", Type::f32, 2, false, of_two(hypot)},
          {"squares of 3 columns, where one is positive", Type::f32, 3, true, squares},
          {"exp(a)", Type::f64, 1, false, of_one(exp)},
          {"cos(a)", Type::f64, 1, false, of_one(cos)},
          {"a ** b", Type::f64, 2, false, of_two(power)}};
}

template <class T>
void fill_normal(Backend& backend, T* values, Index count) {
  gpu::for_each({stream_of(backend)}, count,
                [=] SHARDRUN_HD(Index i) { values[i] = static_cast<T>(Random(1).normal(i)); });
}

// Returns the seconds that the case takes.
double time_case(Backend& backend, Case timed, Index rows) {
  mark_results_passed_on(timed.instructions);
  const Index value_bytes = size_of(timed.type);
  const Buffer input = backend.allocate(rows * timed.operands * value_bytes);
  const Buffer output = backend.allocate(rows * 8);
  with_float_type(timed.type, [&]<class T>(T) { fill_normal(backend, input.data<T>(), rows * timed.operands); });
  const auto accesses_to = [&](std::byte* from, std::byte* to) {
    std::vector<Access> accesses;
    accesses.reserve(timed.operands + 1);
    for (int i = 0; i < timed.operands; ++i) {
      accesses.push_back({from + i * (timed.are_columns ? 1 : rows) * value_bytes,
                          {},
                          timed.type,
                          1,
                          {rows},
                          {timed.are_columns ? timed.operands : 1}});
    }
    accesses.push_back({to, Missing::as(Missing::reserved_nan<double>()), Type::f64, 1, {rows}, {1}});
    return accesses;
  };
  const std::vector<Word> constants{0, bits_of(2.0), 1};
  const auto job = [&](const std::vector<Access>& accesses, Index size) {
    const int slots =
        1 + std::ranges::max(timed.instructions, {}, [](const Instruction& one) { return one.slot; }).slot;
    return Evaluate{timed.instructions.data(),
                    static_cast<int>(timed.instructions.size()),
                    slots,
                    constants.data(),
                    3,
                    timed.operands,
                    accesses.data(),
                    size};
  };
  const auto accesses = accesses_to(input.data(), output.data());
  const double seconds = median_seconds(backend, [&] { job(accesses, rows).run(backend); });

  const Buffer host_input = Buffer::host(input.bytes());
  const Index checked = std::min<Index>(rows, 1 << 22);
  std::vector<Word> found(checked);
  std::vector<Word> expected(checked);
  backend.copy(host_input.data(), input.data(), input.bytes());
  backend.copy(found.data(), output.data(), checked * 8);
  backend.wait();
  const auto host_accesses = accesses_to(host_input.data(), reinterpret_cast<std::byte*>(expected.data()));
  job(host_accesses, checked).run_on_host();
  if (found != expected) throw std::runtime_error(std::string(timed.text) + " differs on the CPU");
  return seconds;
}

}  // namespace
}  // namespace shardrun::bench

int main(int count, char** arguments) {
  using namespace shardrun;
  const Index rows = (count > 1 ? std::stoll(arguments[1]) : 256) * 1'000'000;
  const auto backend = make_gpu_backend(0);
  const Buffer halves = backend->allocate(16 * rows);
  const double copy_rate = 16.0 * rows / bench::median_seconds(*backend, [&] {
                             backend->copy(halves.data(), halves.data() + 8 * rows, 8 * rows);
                           });
  std::printf("%-45s %-8s %6.0f GB/s\n", "copy", "", copy_rate / 1e9);
  for (const auto& timed : bench::cases()) {
    const double rate = (timed.operands * size_of(timed.type) + 8.0) * rows / bench::time_case(*backend, timed, rows);
    std::printf("%-45s %-8s %6.0f GB/s %4.0f%%\n", timed.text, std::string(name_of(timed.type)).c_str(), rate / 1e9,
                100 * rate / copy_rate);
  }
}
