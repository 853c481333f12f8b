// The CPU's loops over wide scan blocks. Arrays stand for the lanes of the order that scan_tile.hpp fixes.
#pragma once

#include "kernels/cpu/simd.hpp"
#include "kernels/scan_algebra.hpp"

namespace shardrun::cpu {

template <class Algebra>
struct Strip {
  using Value = Algebra::Value;
  using Elements = Run<typename Algebra::Element, strip_size>;

  Elements elements;
  Value firsts[strip_pairs];
  Value pairs[strip_pairs];

  // Places beyond `count` are empty.
  Strip(const Scanner<Algebra>& scanner, Index first, int count) {
    Value values[strip_size];
    if (count >= strip_size) {
      elements = Elements::load(scanner.elements() + first, false);
    } else {
      elements = {};
      std::copy_n(scanner.elements() + first, count, elements.values);
    }
    for (int i = 0; i < strip_size; ++i) values[i] = scanner.load(elements[i]);
    for (int i = count; i < strip_size; ++i) values[i] = Value{};
    for (int lane = 0; lane < strip_pairs; ++lane) {
      firsts[lane] = values[2 * lane];
      pairs[lane] = values[2 * lane] + values[2 * lane + 1];
    }
  }
};

template <class Algebra>
void wide_total(const Scanner<Algebra> scanner, Index number) {
  const auto block = scanner.block(number);
  typename Algebra::Value sums[strip_pairs]{};
  for (int done = 0; done < block.length; done += strip_size) {
    const Strip strip(scanner, block.first + done, block.length - done);
    for (int lane = 0; lane < strip_pairs; ++lane) sums[lane] = sums[lane] + strip.pairs[lane];
  }
  for (int half = strip_pairs / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) sums[lane] = sums[lane] + sums[lane + half];
  }
  scanner.set_total(number, sums[0]);
}

template <class Algebra>
void wide_scan(const Scanner<Algebra> scanner, Index number) {
  using Value = Algebra::Value;
  const auto block = scanner.block(number);
  Value running = scanner.offset(number);
  // The first half of each buffer stays empty, and is what the lowest lanes add.
  Value buffers[2][2 * strip_pairs]{};
  for (int done = 0; done < block.length; done += strip_size) {
    const Strip strip(scanner, block.first + done, block.length - done);
    Value* sums = buffers[0] + strip_pairs;
    Value* spare = buffers[1] + strip_pairs;
    std::copy_n(strip.pairs, strip_pairs, sums);
#pragma GCC unroll 5
    for (int step = 0; step < 5; ++step) {
      for (int lane = 0; lane < strip_pairs; ++lane) spare[lane] = sums[lane - (1 << step)] + sums[lane];
      std::swap(sums, spare);
    }
    Value results[strip_size];
    for (int lane = 0; lane < strip_pairs; ++lane) {
      const Value before = running + sums[lane - 1];
      results[2 * lane] = scanner.tile.exclusive ? before : before + strip.firsts[lane];
      results[2 * lane + 1] = before + (scanner.tile.exclusive ? strip.firsts[lane] : strip.pairs[lane]);
    }
    scanner.put(block.first + done, block.length - done, strip.elements, results);
    running = running + sums[strip_pairs - 1];
  }
}

}  // namespace shardrun::cpu
