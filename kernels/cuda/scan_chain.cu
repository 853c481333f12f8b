// A chained scan with decoupled look-back (Merrill and Garland, 2016).
//
// A thread block holds one wide block in shared memory. Its first warp publishes the block's total, and adds up those
// of earlier blocks until it meets one that has published its whole prefix. Carries give the same bits in any order, so
// it does not matter where that is. The other warps meanwhile total the strips, so that all can then scan a share of
// them.
#include <cuda_pipeline_primitives.h>

#include <cstdlib>

#include "kernels/cuda/scan.cuh"
#include "kernels/scan.hpp"
#include "kernels/scan_chain.hpp"

namespace shardrun::gpu {
namespace {

constexpr int block_strips = wide_block / strip_size;
constexpr int most_threads = 4 * warp_size;

struct Tuning {
  int ahead;
  int nap;
};

enum class Published : unsigned { nothing, total, prefix };

template <class Carry>
constexpr int pieces_of = (sizeof(Carry) + 11) / 12;

// A carry in pieces of 16 bytes, each of which moves as a whole and says what it is part of. So no fence is needed.
struct Link {
  uint4 pieces[scan::Chain::link_bytes / 16];

  template <class Carry>
  __device__ void publish(const Carry& carry, Published what) {
    unsigned words[3 * pieces_of<Carry>]{};
    memcpy(words, &carry, sizeof(Carry));
#pragma unroll
    for (int i = 0; i < pieces_of<Carry>; ++i) {
      asm volatile("st.relaxed.gpu.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(pieces + i), "r"(words[3 * i]),
                   "r"(words[3 * i + 1]), "r"(words[3 * i + 2]), "r"(static_cast<unsigned>(what))
                   : "memory");
    }
  }

  // A carry that is being replaced counts as nothing.
  template <class Carry>
  __device__ Published read(Carry& carry) const {
    unsigned words[3 * pieces_of<Carry>];
    unsigned marks[pieces_of<Carry>];
#pragma unroll
    for (int i = 0; i < pieces_of<Carry>; ++i) {
      asm volatile("ld.relaxed.gpu.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[3 * i]), "=r"(words[3 * i + 1]), "=r"(words[3 * i + 2]), "=r"(marks[i])
                   : "l"(pieces + i)
                   : "memory");
    }
    memcpy(static_cast<void*>(&carry), words, sizeof(Carry));
    unsigned common = marks[0];
#pragma unroll
    for (const unsigned mark : marks) common &= mark;
    return static_cast<Published>(common);
  }
};

// The carry of the `count` blocks before a link. Each lane reads one of them at a time, the nearest in lane 0.
template <class Carry>
__device__ Carry look_back(const Link* link, Index count, int nap) {
  Carry sum{};
  for (Index distance = 1 + lane_index();; distance += warp_size) {
    Carry carry{};
    Published found = distance > count ? Published::prefix : Published::nothing;
    unsigned prefixes = 0;
    unsigned needed = 0;  // the lanes up to the first that has a prefix
    while (true) {
      if (found == Published::nothing) found = (link - distance)->read(carry);
      prefixes = __ballot_sync(whole_warp, found == Published::prefix);
      needed = prefixes ^ (prefixes - 1);
      if ((__ballot_sync(whole_warp, found == Published::nothing) & needed) == 0) break;
      if (nap > 0) __nanosleep(nap);
    }
    if ((needed >> lane_index() & 1) != 0) sum = sum + carry;
    if (prefixes != 0) return across_lanes(sum);
  }
}

// Takes a block's total, and returns what comes before the block. `running` is its line's, or null.
template <class Algebra>
__device__ typename Algebra::Value pass_on(typename Algebra::Value total, Link* link, Index position, bool is_last,
                                           typename Algebra::Carry* running, int nap) {
  using Carry = Algebra::Carry;
  const bool leads = lane_index() == 0;
  Carry before{};
  if (position > 0) {
    if (leads) link->publish(Algebra::to_carry(total), Published::total);
    before = look_back<Carry>(link, position, nap);
  } else if (running != nullptr) {
    before = *running;
  }
  const Carry through = before + Algebra::to_carry(total);
  if (leads) link->publish(through, Published::prefix);
  if (leads && is_last && running != nullptr) *running = through;
  return Algebra::from_carry(before);
}

// The sum of `Count` elements as a tree of neighbours, which is how the last lane of a Kogge-Stone scan adds them.
// Swapping the two halves at any level changes no bit. `swaps` does that so that the lanes read different banks.
template <int Count, bool IsPlain, class Algebra>
__device__ typename Algebra::Value tree_sum(const Scanner<Algebra>& scanner, const typename Algebra::Element* strip,
                                            int start, int swaps) {
  using Element = Algebra::Element;
  if constexpr (Count * sizeof(Element) > 16) {
    return tree_sum<Count / 2, IsPlain>(scanner, strip, start, swaps) +
           tree_sum<Count / 2, IsPlain>(scanner, strip, start + Count / 2, swaps);
  } else {
    const auto run = Run<Element, Count>::load(strip + (start ^ (swaps * Count)), true);
    const auto value = [&](int i) { return IsPlain ? scanner.algebra.load(run[i]) : scanner.load(run[i]); };
    if constexpr (Count == 2) return value(0) + value(1);
    if constexpr (Count == 4) return (value(0) + value(1)) + (value(2) + value(3));
  }
}

template <class Element>
__device__ void stage(Element* staged, const Element* elements, int length) {
  constexpr int run = 16 / sizeof(Element);
  const int thread = static_cast<int>(threadIdx.x);
  const int threads = static_cast<int>(blockDim.x);
  const int in_runs = Run<Element, run>::aligned(elements) ? length / run * run : 0;
  for (int i = thread * run; i < in_runs; i += threads * run) __pipeline_memcpy_async(staged + i, elements + i, 16);
  for (int i = in_runs + thread; i < length; i += threads)
    __pipeline_memcpy_async(staged + i, elements + i, sizeof(Element));
  __pipeline_commit();
}

template <class Algebra>
__global__ void __launch_bounds__(most_threads, 6)
    chain_kernel(const Scanner<Algebra> scanner, void* running, Tuning tuning) {
  using Element = Algebra::Element;
  using Value = Algebra::Value;
  __shared__ alignas(16) Element staged[wide_block];
  __shared__ Value strip_totals[block_strips];
  __shared__ Value offset;
  __shared__ unsigned ticket;

  // Blocks are numbered as they start, so that each waits only for some that are running already.
  auto* links = static_cast<Link*>(scanner.tile.carries);
  if (threadIdx.x == 0) ticket = atomicAdd(&links->pieces[0].x, 1);
  __syncthreads();
  const unsigned number = ticket;
  const auto blocks = static_cast<unsigned>(ceil_div(scanner.tile.lines.length, wide_block));
  const Index line = number / blocks;
  const Index position = number % blocks;
  const typename Scanner<Algebra>::Block place{
      line * scanner.tile.lines.length + position * wide_block,
      static_cast<int>(std::min(Index{wide_block}, scanner.tile.lines.length - position * wide_block))};
  stage(staged, scanner.elements() + place.first, place.length);
  if (const Index later = place.first + Index{tuning.ahead} * 1024 / Index{sizeof(Element)};
      tuning.ahead > 0 && later + wide_block <= scanner.tile.values.size()) {
    constexpr int step = 128 / sizeof(Element);
    for (unsigned i = threadIdx.x * step; i < wide_block; i += blockDim.x * step)
      prefetch(scanner.elements() + later + i);
  }
  __pipeline_wait_prior(0);
  __syncthreads();

  const auto block = Strips<Algebra>::of(scanner, place, staged);
  const int warp = static_cast<int>(threadIdx.x / warp_size);
  const int warp_strips = block_strips / static_cast<int>(blockDim.x / warp_size);
  if (warp == 0) {
    const Value before =
        pass_on<Algebra>(block_total(scanner, block), links + 1 + number, position, position + 1 == blocks,
                         running == nullptr ? nullptr : &scanner.carry_at(running, line), tuning.nap);
    if (lane_index() == 0) offset = before;
  } else if (const int strip = static_cast<int>(threadIdx.x) - warp_size;
             strip < block_strips - warp_strips && (strip + 1) * strip_size < block.length) {
    const Element* elements = staged + strip * strip_size;
    strip_totals[strip] = block.is_plain ? tree_sum<strip_size, true>(scanner, elements, 0, strip % 8)
                                         : tree_sum<strip_size, false>(scanner, elements, 0, strip % 8);
  }
  __syncthreads();

  const auto mine = block.part(warp * warp_strips * strip_size, warp_strips * strip_size);
  if (mine.length <= 0) return;
  Value before = offset;
#pragma unroll 8
  for (int strip = 0; strip < warp * warp_strips; ++strip) before = before + strip_totals[strip];
  scan_strips(scanner, mine, before);
}

int switched(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : std::atoi(text);
}

template <class Algebra>
void launch_chain(const Stream& stream, const Scanner<Algebra>& scanner, void* running) {
  const auto kernel = chain_kernel<Algebra>;
  // Each block holds its values for microseconds, so the more blocks fit, the nearer the scan comes to a copy's speed.
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, switched("SCAN_CARVE", 100)),
        "sizing a kernel");
  const int threads = switched("SCAN_THREADS", most_threads * sizeof(typename Algebra::Element) / 8);
  stream.launch(kernel, static_cast<unsigned>(scanner.block_count()), threads, 0, scanner, running,
                Tuning{switched("SCAN_AHEAD", 0), switched("SCAN_NAP", 100)});
}

}  // namespace
}  // namespace shardrun::gpu

namespace shardrun {

void scan::Chain::run(Backend& backend) const {
  backend.fill(tile.carries, 0, scratch_bytes(tile));
  const gpu::Stream stream{static_cast<cudaStream_t>(backend.stream())};
  with_algebra(tile.values.type, tile.op, [&]<class Algebra>(Algebra algebra) {
    gpu::launch_chain(stream, Scanner<Algebra>{algebra, tile, out}, running);
  });
}

}  // namespace shardrun
