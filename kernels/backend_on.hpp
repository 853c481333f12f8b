// The kernels that all operations share, written once over a device's loop shapes.
#pragma once

#include "kernels/backend.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/reduce.hpp"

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

  Loops& loops() { return loops_; }
  const Loops& loops() const { return loops_; }

 private:
  Loops loops_;
};

template <class Loops, class Kernel>
void run_kernel(Backend& backend, const Kernel& kernel) {
  kernel(static_cast<BackendOn<Loops>&>(backend).loops());
}

}  // namespace shardrun
