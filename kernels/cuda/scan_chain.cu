// A chained scan with decoupled look-back (Merrill and Garland, 2016).
//
// A thread block holds one wide block in shared memory. Its first warp publishes the block's total, and adds up what
// earlier blocks have published. Carries give the same bits in any order, so it does not matter how far it has to look.
// The other warps meanwhile total the strips, so that all can then scan a share of them.
#include <cuda_pipeline_primitives.h>

#include "kernels/cuda/scan.cuh"
#include "kernels/scan.hpp"
#include "kernels/scan_chain.hpp"

namespace shardrun::gpu {
namespace {

constexpr int block_strips = wide_block / strip_size;

// As many blocks as fit in shared memory then have 80 registers a thread.
template <class Algebra>
constexpr int chain_threads = 16 * sizeof(typename Algebra::Element);
constexpr int resident_threads = 768;

// The cache fetches this far ahead, so that no block keeps the later ones waiting for a slow load.
constexpr Index prefetch_bytes = Index{4} << 20;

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

// This lane's part of the carry of the `count` links before one. Each lane reads one of them at a time, the nearest in
// lane 0, as far back as the first that holds a prefix.
template <class Carry>
__device__ Carry look_back(const Link* link, int count) {
  Carry sum{};
  for (int distance = 1 + lane_index();; distance += warp_size) {
    Carry carry{};
    Published found = distance > count ? Published::prefix : Published::nothing;
    unsigned prefixes = 0;
    unsigned needed = 0;  // the lanes up to the first that has a prefix
    while (true) {
      if (found == Published::nothing) found = (link - distance)->read(carry);
      prefixes = __ballot_sync(whole_warp, found == Published::prefix);
      needed = prefixes ^ (prefixes - 1);
      if ((__ballot_sync(whole_warp, found == Published::nothing) & needed) == 0) break;
      __nanosleep(400);
    }
    if ((needed >> lane_index() & 1) != 0) sum = distance <= warp_size ? carry : sum + carry;
    if (prefixes != 0) return sum;
  }
}

template <class Carry>
__device__ Carry warp_sum(const Carry& carry) {
  return across_lanes(carry);
}

// Later blocks wait for this sum, so the lanes line their digits up once, and not at every addition.
inline __device__ Binned warp_sum(const Binned& carry) {
  constexpr int bins = 5;
  struct Stored {  // a Binned, whose layout is fixed since checkpoints hold it
    std::int64_t digits[bins];
    int top;
    int non_finite;
  };
  auto sum = same_bits<Stored>(carry);
  const int top = __reduce_max_sync(whole_warp, sum.top);
  const int steps = top - sum.top;
  sum.top = top;
  sum.non_finite = static_cast<int>(__reduce_or_sync(whole_warp, static_cast<unsigned>(sum.non_finite)));
#pragma unroll
  for (int bit = 1; bit < bins; bit *= 2) {
#pragma unroll
    for (int i = 0; i < bins; ++i) {
      const std::int64_t higher = i + bit < bins ? sum.digits[(i + bit) % bins] : 0;
      sum.digits[i] = steps >= bins ? 0 : ((steps & bit) == 0 ? sum.digits[i] : higher);
    }
  }
#pragma unroll
  for (std::int64_t& digit : sum.digits) digit = across_lanes(digit);
  return same_bits<Binned>(sum);
}

// Takes the total of the block at `position` of its line, and returns the sum of those before it in every lane.
template <class Carry>
__device__ Carry pass_on(const Carry& total, Link* link, int position) {
  const bool leads = lane_index() == 0;
  Carry before{};
  if (position > 0) {
    if (leads) link->publish(total, Published::total);
    before = warp_sum(look_back<Carry>(link, position));
  }
  if (leads) link->publish(before + total, Published::prefix);
  return before;
}

// Float64Sum without its track for huge values, which nearly always stays zero.
struct OrdinarySum {
  using Element = double;
  using Value = double;
  using Carry = Binned;
  static constexpr bool has_plain_result = true;

  __device__ static Value load(double element) { return element; }
  __device__ static double plain_result(Value value) { return value; }
  __device__ static void put(const Output& out, Index at, Value value) { out.put(at, value); }
};

// The same, but a value that belongs on that track makes the sum NaN.
struct CheckedSum : OrdinarySum {
  __device__ static Value load(double element) { return std::abs(element) < 0x1p960 ? element : not_a_number; }
};

template <class Other, class Algebra>
__device__ Strips<Other> under(const Strips<Algebra>& strips) {
  return {strips.elements, strips.first, strips.length, strips.is_plain};
}

template <class Other, class Algebra>
__device__ Scanner<Other> under(const Scanner<Algebra>& scanner) {
  if constexpr (std::is_same_v<Other, Algebra>) {
    return scanner;
  } else {
    return {{}, scanner.tile, scanner.out};
  }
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

// Copies a block to shared memory, and waits for the whole thread block to have done so.
template <class Algebra>
__device__ void stage(typename Algebra::Element* staged, const Scanner<Algebra>& scanner,
                      typename Scanner<Algebra>::Block block) {
  using Element = Algebra::Element;
  constexpr int run = 16 / sizeof(Element);
  constexpr int threads = chain_threads<Algebra>;
  const int thread = static_cast<int>(threadIdx.x);
  const Element* elements = scanner.elements() + block.first;
  const int in_runs = Run<Element, run>::aligned(elements) ? block.length / run * run : 0;
  for (int i = thread * run; i < in_runs; i += threads * run) __pipeline_memcpy_async(staged + i, elements + i, 16);
  for (int i = in_runs + thread; i < block.length; i += threads)
    __pipeline_memcpy_async(staged + i, elements + i, sizeof(Element));
  __pipeline_commit();

  constexpr Index ahead = prefetch_bytes / sizeof(Element);
  constexpr int cache_line = 128 / sizeof(Element);
  if (block.first + ahead + block.length <= scanner.tile.values.size()) {
    for (int i = thread * cache_line; i < block.length; i += threads * cache_line) prefetch(elements + ahead + i);
  }
  __pipeline_wait_prior(0);
  __syncthreads();
}

template <class Algebra>
__global__ void __launch_bounds__(chain_threads<Algebra>, resident_threads / chain_threads<Algebra>)
    chain_kernel(const Scanner<Algebra> scanner, void* running) {
  constexpr bool has_two_tracks = std::is_same_v<Algebra, Float64Sum>;
  using Usual = std::conditional_t<has_two_tracks, OrdinarySum, Algebra>;
  using Carry = Algebra::Carry;
  __shared__ alignas(16) typename Algebra::Element staged[wide_block];
  __shared__ typename Usual::Value strip_totals[block_strips];
  __shared__ typename Algebra::Value offset;
  [[maybe_unused]] __shared__ bool is_usual;
  __shared__ unsigned ticket;

  // Blocks are numbered as they start, so that each waits only for some that are running already.
  auto* links = static_cast<Link*>(scanner.tile.carries);
  if (threadIdx.x == 0) ticket = atomicAdd(&links->pieces[0].x, 1);
  __syncthreads();
  const unsigned number = ticket;
  const Index length = scanner.tile.lines.length;
  const auto blocks = static_cast<unsigned>(ceil_div(length, wide_block));
  const Index line = number / blocks;
  const auto position = static_cast<int>(number % blocks);
  const typename Scanner<Algebra>::Block where{
      line * length + position * wide_block,
      static_cast<int>(std::min(Index{wide_block}, length - position * wide_block))};
  stage(staged, scanner, where);

  const auto block = Strips<Algebra>::of(scanner, where, staged);
  const Scanner<Usual> usual = under<Usual>(scanner);
  const int warp = static_cast<int>(threadIdx.x / warp_size);
  constexpr int warp_strips = block_strips / (chain_threads<Algebra> / warp_size);
  if (warp == 0) {
    typename Algebra::Value total{};
    bool is_ordinary = false;
    if constexpr (has_two_tracks) {
      total.ordinary = block_total(under<CheckedSum>(scanner), under<CheckedSum>(block));
      is_ordinary = is_finite(total.ordinary);
    }
    if (!is_ordinary) total = block_total(scanner, block);

    // The first block counts what earlier tiles have left as its own, and the last leaves the same for later ones.
    const bool continues = running != nullptr && position == 0;
    Carry own = Algebra::to_carry(total);
    if (continues && lane_index() == 0) {
      const Carry left = scanner.carry_at(running, line);
      offset = Algebra::from_carry(left);
      own = own + left;
    }
    const Carry before = pass_on(own, links + 1 + number, position);
    if (lane_index() == 0) {
      if (running != nullptr && position + 1 == blocks) scanner.carry_at(running, line) = before + own;
      if (!continues) offset = Algebra::from_carry(before);
      if constexpr (has_two_tracks) is_usual = is_ordinary && offset.huge == 0;
    }
  } else if (const int strip = static_cast<int>(threadIdx.x) - warp_size;
             strip < block_strips - warp_strips && (strip + 1) * strip_size < block.length) {
    const auto* elements = staged + strip * strip_size;
    strip_totals[strip] = block.is_plain ? tree_sum<strip_size, true>(usual, elements, 0, strip % 8)
                                         : tree_sum<strip_size, false>(usual, elements, 0, strip % 8);
  }
  __syncthreads();

  typename Usual::Value before{};
  if constexpr (has_two_tracks) {
    if (!is_usual && warp == 0) scan_strips(scanner, block, offset);
    if (!is_usual) return;
    before = offset.ordinary;
  } else {
    before = offset;
  }
  const auto mine = under<Usual>(block).part(warp * warp_strips * strip_size, warp_strips * strip_size);
  if (mine.length <= 0) return;
#pragma unroll 8
  for (int strip = 0; strip < warp * warp_strips; ++strip) before = before + strip_totals[strip];
  scan_strips(usual, mine, before);
}

template <class Algebra>
void launch_chain(const Stream& stream, const Scanner<Algebra>& scanner, void* running) {
  const auto kernel = chain_kernel<Algebra>;
  // Each block holds its values for microseconds, so the more blocks fit, the nearer the scan comes to a copy's speed.
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared),
        "sizing a kernel");
  stream.launch(kernel, static_cast<unsigned>(scanner.block_count()), chain_threads<Algebra>, 0, scanner, running);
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
