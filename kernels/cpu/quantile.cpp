// The CPU's loops for quantiles.
#include "kernels/cpu/loops.hpp"
#include "kernels/quantile/blocks.hpp"
#include "kernels/quantile/selection.hpp"

namespace shardrun::quantile {

using DeviceLoops = cpu::Loops;

template <class Loops, class Body>
void for_each_piece(Loops& loops, Index key_bytes, const KeyBlock& block, const Body& body) {
  constexpr int piece = 64;
  with_key(key_bytes, [&]<class K>(K) {
    const ByPiece<K, Body, piece> by_piece{block, body};
    if (!block.is_dense()) return loops.for_each_scalar(block.size, by_piece);
    cpu::with_simd([&](auto) { loops.for_each_cell(block.size / block.run, ceil_div(block.run, piece), by_piece); });
  });
}

template <class Loops>
void Select::operator()(Loops& loops) const {
  with_key(key_bytes, [&]<class K>(K) { loops.for_each(cells, [*this](Index cell) { finish<K, OneThread>(cell); }); });
}

}  // namespace shardrun::quantile

#include "kernels/quantile/instances.hpp"
