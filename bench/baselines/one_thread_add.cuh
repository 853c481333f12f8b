// An add on a single thread, which waits for memory at every step.
#pragma once

#include "bench/baselines/trial.cuh"
#include "kernels/add.hpp"

namespace shardrun::bench {

static __global__ void add_alone(const float* left, const float* right, Index count, float* sums) {
  for (Index i = 0; i < count; ++i) sums[i] = left[i] + right[i];
}

inline void compare_adds(Trial& trial) {
  const Index half = trial.count() / 64 * 32;  // both operands start on a cache line, as tiles do
  std::vector<float> wanted(half);
  for (Index i = 0; i < half; ++i) wanted[i] = trial.on_host()[i] + trial.on_host()[half + i];
  trial.time_shardrun("Add", 12 * half, wanted, [&] {
    trial.backend().run(
        elementwise::Add{trial.matrix(1).slice(0, half), trial.matrix(1).slice(half, half), trial.output()});
  });
  const Index few = std::min<Index>(half, 300'007);  // all would take minutes
  trial.time("one thread", 12 * few, std::span(wanted).first(few), [&] {
    trial.stream().launch(add_alone, 1, 1, 0, trial.values(), trial.values() + half, few, trial.results());
  });
}

}  // namespace shardrun::bench
