// The GPU's loops for histograms.
#include "kernels/backend_on.hpp"
#include "kernels/cuda/loops.cuh"
#include "kernels/histogram.hpp"

namespace shardrun {
namespace histogram {
namespace {

constexpr int threads = 512;
constexpr Index usual_shared_bytes = 48 << 10;
// So that a block's counts fit 32 bits.
constexpr Index most_block_values = Index{1} << 30;

// Calls visit(value, index) for a thread's share of the values. Most come in 16-byte loads, several at a time.
template <class T, class Visit>
__device__ void for_each_value(const View& tile, Visit visit) {
  constexpr int width = 16 / sizeof(T);
  constexpr int in_flight = 4;
  using Load = Run<T, width>;
  const T* values = tile.as<T>();
  const Index all_threads = Index{gridDim.x} * threads;
  const Index head = std::min<Index>(tile.size(), -reinterpret_cast<std::uintptr_t>(values) % 16 / sizeof(T));
  const Index rounds = (tile.size() - head) / (width * in_flight * threads);
  for (Index round = blockIdx.x; round < rounds; round += gridDim.x) {
    const Index first = head + (round * in_flight * threads + threadIdx.x) * width;
    Load loads[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) loads[i] = Load::load(values + first + i * threads * width, true);
#pragma unroll
    for (int i = 0; i < in_flight * width; ++i)
      visit(loads[i / width][i % width], first + i / width * threads * width + i % width);
  }
  const Index body = rounds * width * in_flight * threads;
  for (Index i = gpu::thread_index(); i < tile.size() - body; i += all_threads) {
    const Index at = i < head ? i : i + body;
    visit(values[at], at);
  }
}

// Each block counts in shared memory, where the thresholds lie too.
template <class T, class Slots, bool HasCells>
__global__ void __launch_bounds__(threads) count_kernel(const __grid_constant__ Fill fill, Slots slot_of) {
  extern __shared__ double shared[];
  auto* thresholds = reinterpret_cast<Real<T>*>(shared);
  auto* counts = reinterpret_cast<unsigned*>(thresholds + slot_of.count + 1);
  const auto size = static_cast<int>(fill.table.size());
  for (int i = threadIdx.x; i <= slot_of.count; i += threads) thresholds[i] = slot_of.thresholds[i];
  for (int i = threadIdx.x; i < size; i += threads) counts[i] = 0;
  slot_of.thresholds = thresholds;
  __syncthreads();
  for_each_value<T>(fill.samples.values, [&](T value, Index at) {
    const int cell = HasCells ? fill.samples.cells[at] : 0;
    if (cell >= 0) atomicAdd(counts + cell * fill.table.slots + slot_of(value, fill.samples.values.missing), 1U);
  });
  __syncthreads();
  for (int i = threadIdx.x; i < size; i += threads) {
    if (counts[i] != 0) shared_add(fill.table.words + i, counts[i]);
  }
}

template <class T, class Slots>
struct AddValue {
  Fill fill;
  Slots slot_of;

  __device__ void operator()(Index i) const {
    fill.table.add(fill.samples, i, slot_of(fill.samples.values.as<T>()[i], fill.samples.values.missing));
  }
};

template <class T>
__global__ void __launch_bounds__(threads) range_kernel(const __grid_constant__ FindRange find) {
  FindRange::Found<T> found;
  for_each_value<T>(find.samples.values,
                    [&](T value, Index at) { found = found + find.of(value, find.samples.leaves_out(at)); });
  found = gpu::across_lanes(found);
  if (gpu::lane_index() == 0) find.note(found);
}

template <class Kernel, class... Arguments>
void launch_over(const gpu::Stream& stream, Index values, Kernel kernel, Index shared_bytes,
                 const Arguments&... arguments) {
  const Index busy = std::min(ceil_div(values, 32 * threads), stream.resident_blocks(kernel, threads, shared_bytes));
  stream.launch(kernel, static_cast<unsigned>(std::max(busy, ceil_div(values, most_block_values))), threads,
                shared_bytes, arguments...);
}

}  // namespace

template <class Loops>
void Fill::operator()(Loops& loops) const {
  const Index size = samples.values.size();
  with_slots(samples.values.type, bins, [&]<class T, class Slots>(T, const Slots& slot_of) {
    const Index shared_bytes = (bins.count + 1) * Index{sizeof(T)} + 4 * table.size();
    if (table.has_weights || shared_bytes > loops.stream.shared_bytes)
      return loops.for_each(size, AddValue<T, Slots>{*this, slot_of});
    const auto kernel = samples.cells == nullptr ? count_kernel<T, Slots, false> : count_kernel<T, Slots, true>;
    if (shared_bytes > usual_shared_bytes) loops.stream.allow_all_shared_memory(kernel);
    launch_over(loops.stream, size, kernel, shared_bytes, *this, slot_of);
  });
}

template <class Loops>
void FindRange::operator()(Loops& loops) const {
  with_kernel_type(samples.values.type,
                   [&]<class T>(T) { launch_over(loops.stream, samples.values.size(), range_kernel<T>, 0, *this); });
}

}  // namespace histogram

template void run_kernel<gpu::Loops>(Backend&, const histogram::Fill&);
template void run_kernel<gpu::Loops>(Backend&, const histogram::FindRange&);
template void run_kernel<gpu::Loops>(Backend&, const histogram::Finish&);

}  // namespace shardrun
