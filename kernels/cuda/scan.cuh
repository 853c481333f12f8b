// The GPU's loops over wide scan blocks: a warp a block and a lane a pair, in the order that scan_tile.hpp fixes.
#pragma once

#include "kernels/cuda/runtime.cuh"
#include "kernels/scan_algebra.hpp"

namespace shardrun::gpu {

template <class Algebra>
using ElementPair = Run<typename Algebra::Element, 2>;

// Some neighbouring strips of one block, in global or shared memory.
template <class Algebra>
struct Strips {
  const typename Algebra::Element* elements;
  Index first;  // their offset in the tile
  int length;
  // Those of a whole, aligned block with no missing values need no checks, and can keep several loads in flight.
  bool is_plain;

  __device__ static Strips of(const Scanner<Algebra>& scanner, typename Scanner<Algebra>::Block block,
                              const typename Algebra::Element* elements) {
    return {
        elements, block.first, block.length,
        block.length == wide_block && !scanner.tile.values.missing.declared && ElementPair<Algebra>::aligned(elements)};
  }

  __device__ Strips part(int start, int most) const {
    return {elements + start, first + start, std::min(most, length - start), is_plain};
  }
};

// These two call visit(offset, count, elements, first value, pair's sum) for this lane's pair of each strip.
template <class Algebra, class Visit>
__device__ void for_each_plain_strip(const Scanner<Algebra>& scanner, const Strips<Algebra>& strips, Visit visit) {
  constexpr int depth = 64 / sizeof(ElementPair<Algebra>);
#pragma unroll 1
  for (int done = 0; done < strips.length; done += depth * strip_size) {
    const int at = done + 2 * lane_index();
    ElementPair<Algebra> loaded[depth];
#pragma unroll
    for (int i = 0; i < depth; ++i) loaded[i] = ElementPair<Algebra>::load(strips.elements + at + i * strip_size, true);
#pragma unroll
    for (int i = 0; i < depth; ++i) {
      const auto one = scanner.algebra.load(loaded[i][0]);
      visit(strips.first + at + i * strip_size, 2, loaded[i], one, one + scanner.algebra.load(loaded[i][1]));
    }
  }
}

template <class Algebra, class Visit>
__device__ void for_each_strip(const Scanner<Algebra>& scanner, const Strips<Algebra>& strips, Visit visit) {
  using Value = Algebra::Value;
#pragma unroll 1
  for (int done = 0; done < strips.length; done += strip_size) {
    const int at = done + 2 * lane_index();
    const int count = strips.length - at;
    const ElementPair<Algebra> loaded{count > 0 ? strips.elements[at] : 0, count > 1 ? strips.elements[at + 1] : 0};
    const Value one = count > 0 ? scanner.load(loaded[0]) : Value{};
    visit(strips.first + at, count, loaded, one, one + (count > 1 ? scanner.load(loaded[1]) : Value{}));
  }
}

// Every lane gets it.
template <class Algebra>
__device__ typename Algebra::Value block_total(const Scanner<Algebra>& scanner, const Strips<Algebra>& block) {
  using Value = Algebra::Value;
  Value sum{};
  const auto add = [&](Index, int, const auto&, Value, Value pair) { sum = sum + pair; };
  block.is_plain ? for_each_plain_strip(scanner, block, add) : for_each_strip(scanner, block, add);
  return across_lanes(sum);
}

template <class Algebra>
__global__ void __launch_bounds__(block_threads, 4) wide_totals_kernel(Scanner<Algebra> scanner) {
  const Index number = thread_index() / warp_size;
  if (number >= scanner.block_count()) return;
  const auto block = scanner.block(number);
  const auto total = block_total(scanner, Strips<Algebra>::of(scanner, block, scanner.elements() + block.first));
  if (lane_index() == 0) scanner.set_total(number, total);
}

// This lane's two results for one strip. `running` moves past the strip.
template <class Value>
__device__ void scan_strip(Value& running, Value one, Value pair, bool exclusive, Value (&results)[2]) {
  Value sum = pair;
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const Value lower = from_below(sum, distance);
    if (lane_index() >= distance) sum = lower + sum;
  }
  const Value lower = from_below(sum, 1);
  const Value before = lane_index() > 0 ? running + lower : running;
  results[0] = exclusive ? before : before + one;
  results[1] = before + (exclusive ? one : pair);
  running = running + from_lane(sum, warp_size - 1);
}

// Stores every result as it comes. Returns false if one was not finite, and so the strips must be done again.
template <class Out, class Algebra>
__device__ bool try_scan_plain(const Scanner<Algebra>& scanner, const Strips<Algebra>& strips,
                               typename Algebra::Value running) {
  using Value = Algebra::Value;
  using Results = Run<Out, 2>;
  Out* out = scanner.out.template as<Out>();
  if (!Results::aligned(out + strips.first)) return false;
  bool finite = true;
  for_each_plain_strip(scanner, strips, [&](Index at, int, const auto&, Value one, Value pair) {
    Value results[2];
    scan_strip(running, one, pair, scanner.tile.exclusive, results);
    const Results rounded{static_cast<Out>(Algebra::plain_result(results[0])),
                          static_cast<Out>(Algebra::plain_result(results[1]))};
    finite = finite && is_finite(rounded[0]) && is_finite(rounded[1]);
    *reinterpret_cast<Results*>(out + at) = rounded;
  });
  return __all_sync(whole_warp, finite) != 0;
}

// `running` is what comes before the strips.
template <class Algebra>
__device__ void scan_strips(const Scanner<Algebra>& scanner, const Strips<Algebra>& strips,
                            typename Algebra::Value running) {
  using Value = Algebra::Value;
  if constexpr (Algebra::has_plain_result) {
    if (strips.is_plain) {
      if (scanner.out.type == Type::f64 && try_scan_plain<double>(scanner, strips, running)) return;
      if (scanner.out.type == Type::f32 && try_scan_plain<float>(scanner, strips, running)) return;
    }
  }
  for_each_strip(scanner, strips, [&](Index at, int count, const auto& elements, Value one, Value pair) {
    Value results[2];
    scan_strip(running, one, pair, scanner.tile.exclusive, results);
    scanner.put(at, count, elements, results);
  });
}

template <class Algebra>
__global__ void __launch_bounds__(block_threads, 4) wide_scan_kernel(Scanner<Algebra> scanner) {
  // Backwards, because the totals pass left the end of the tile in the cache.
  const Index number = scanner.block_count() - 1 - thread_index() / warp_size;
  if (number < 0) return;
  const auto block = scanner.block(number);
  scan_strips(scanner, Strips<Algebra>::of(scanner, block, scanner.elements() + block.first), scanner.offset(number));
}

}  // namespace shardrun::gpu
