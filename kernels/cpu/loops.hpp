// The loop shapes of the CPU. Each runs on the calling thread: parallelism comes from one tile a thread.
#pragma once

#include "kernels/cpu/fold.hpp"
#include "kernels/cpu/scan.hpp"
#include "kernels/cpu/sos.hpp"

namespace shardrun::cpu {

struct Loops {
  static constexpr int run_bytes = 256;

  template <class Body>
  void for_each(Index count, const Body& body) {
    with_simd([&](auto) { for_each_scalar(count, body); });
  }

  // For bodies that vectors would not help.
  template <class Body>
  void for_each_scalar(Index count, const Body body) {
    for (Index i = 0; i < count; ++i) body(i);
  }

  template <class Body>
  void for_each_cell(Index rows, Index columns, const Body body) {
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column) body(row, column);
    }
  }

  template <class Fold>
  void fold(const Fold::Value* values, Lines lines, const Fold& fold) {
    cpu::fold(values, lines, fold);
  }

  template <class T>
  void sos(const RowSquares<T>& squares) {
    cpu::sos(squares);
  }

  template <class Algebra>
  void wide_totals(const Scanner<Algebra>& scanner) {
    for_each_block<Algebra>(scanner.block_count(), [&](Index number) { wide_total(scanner, number); });
  }

  template <class Algebra>
  void wide_scan(const Scanner<Algebra>& scanner) {
    for_each_block<Algebra>(scanner.block_count(), [&](Index number) { cpu::wide_scan(scanner, number); });
  }

 private:
  template <class Algebra, class Body>
  void for_each_block(Index count, const Body& body) {
    if constexpr (Algebra::has_plain_result) {
      for_each(count, body);
    } else {
      for_each_scalar(count, body);
    }
  }
};

}  // namespace shardrun::cpu
