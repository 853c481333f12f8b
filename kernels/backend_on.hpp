// Every kernel of a Backend, written once over a device's loop shapes.
#pragma once

#include "kernels/backend.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/reduce.hpp"
#include "kernels/scan.hpp"
#include "kernels/sos.hpp"

namespace shardrun {

template <class Loops>
class BackendOn : public Backend {
 public:
  View convert(const View& tile, const Output& out) override {
    const Missing missing = with_type(tile.type, [&]<class From>(From) {
      return with_kernel_type(out.type,
                              [&]<class To>(To) { return elementwise::convert<From, To>(loops_, tile, out); });
    });
    return {out.data, out.type, tile.rows, tile.columns, missing};
  }

  void add(const View& left, const View& right, const Output& out) override {
    with_kernel_type(left.type, [&]<class T>(T) { elementwise::add<T>(loops_, left, right, out); });
  }

  void sos(const View& tile, bool whole, const Output& out) override {
    with_kernel_type(tile.type, [&]<class T>(T) { loops_.sos(RowSquares<T>{tile, whole, out}); });
  }

  void summarize(const View& tile, Lines lines, Needs needs, const StatOutputs& outputs) override {
    with_kernel_type(tile.type, [&]<class T>(T) { reduce::summarize<T>(loops_, tile, lines, needs, outputs); });
  }

  void clear(const Summaries& state) override { reduce::clear(loops_, state); }

  void accumulate(const View& tile, Lines lines, Index first_step, const Summaries& state) override {
    with_kernel_type(tile.type, [&]<class T>(T) { reduce::accumulate<T>(loops_, tile, lines, first_step, state); });
  }

  void move_carries(const Summaries& state) override { reduce::move_carries(loops_, state); }
  void merge(const Summaries& into, const Summaries& from) override { reduce::merge(loops_, into, from); }
  void drop_stale_positions(const Summaries& state) override { reduce::drop_stale_positions(loops_, state); }

  void finish(const Summaries& state, Type type, Index length, const StatOutputs& outputs) override {
    with_kernel_type(type, [&]<class T>(T) { reduce::finish<Wide<T>>(loops_, state, length, outputs); });
  }

  void scan_totals(const ScanTile& tile) override {
    scan::with_algebra(tile.values.type, tile.op, [&](auto algebra) { scan::totals(loops_, algebra, tile); });
  }

  void scan_advance(const ScanTile& tile, void* running) override {
    advance(tile.values.type, tile.op, scan::levels_of(tile).back(), running);
  }

  void scan_apply(const ScanTile& tile, const Output& out) override {
    scan::with_algebra(tile.values.type, tile.op, [&](auto algebra) { scan::apply(loops_, algebra, tile, out); });
  }

  void scan_skip(Type type, ScanOp op, void* carries, Index count, Index lines, void* running) override {
    advance(type, op, {carries, {1, count, lines}}, running);
  }

 protected:
  Loops& loops() { return loops_; }
  const Loops& loops() const { return loops_; }

 private:
  void advance(Type type, ScanOp op, scan::Level totals, void* running) {
    scan::with_algebra(type, op, [&]<class Algebra>(Algebra) { scan::advance<Algebra>(loops_, totals, running); });
  }

  Loops loops_;
};

}  // namespace shardrun
