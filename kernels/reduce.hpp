// The reduce kernels, for any back end's loops.
#pragma once

#include "kernels/folds.hpp"

namespace shardrun::reduce {

template <class Loops>
void clear(Loops& loops, const Summaries& state) {
  const Index added = state.added_words();
  loops.for_each(added + 6 * state.lines, [=] SHARDRUN_HD(Index i) { state.missing[i] = i < added ? 0 : no_index; });
}

// Forgets the positions of extremes that have since been beaten.
template <class Loops>
void drop_stale_positions(Loops& loops, const Summaries& state) {
  loops.for_each(2 * state.lines, [=] SHARDRUN_HD(Index i) {
    if (state.located_keys[i] != state.keys[i]) state.positions[i] = no_index;
    state.located_keys[i] = state.keys[i];
  });
}

template <class T, class Loops>
void accumulate(Loops& loops, const View& tile, Lines lines, Index first_step, const Summaries& state) {
  const T* values = tile.as<T>();
  if (state.needs.sum) loops.fold(values, lines, SumFold<Values<T>>{state.sums, tile.missing});
  if (state.needs.squares) loops.fold(values, lines, SumFold<Squares<T>>{state.squares, tile.missing});
  if (state.needs.extremes) loops.fold(values, lines, ExtremesFold<T>{state, tile.missing});
  if (state.needs.positions) {
    drop_stale_positions(loops, state);
    loops.fold(values, lines, PositionsFold<T>{state, tile.missing, lines, first_step});
  }
}

template <class Loops>
void move_carries(Loops& loops, const Summaries& state) {
  loops.for_each(state.lines, [=] SHARDRUN_HD(Index line) {
    if (state.needs.sum) carry(state.sums[line].limbs, sum_window.count);
    if (state.needs.squares) carry(state.squares[line].limbs, square_window.count);
  });
}

template <class Loops>
void merge(Loops& loops, const Summaries& into, const Summaries& from) {
  loops.for_each(into.lines, [=] SHARDRUN_HD(Index line) {
    into.missing[line] += from.missing[line];
    if (into.needs.sum) into.sums[line].absorb(from.sums[line]);
    if (into.needs.squares) into.squares[line].absorb(from.squares[line]);
    for (Index i = 2 * line; i < 2 * line + 2; ++i) into.offer(i, from.keys[i], from.positions[i]);
  });
}

template <class T, class Loops>
void finish(Loops& loops, const Summaries& state, Index length, const StatOutputs& outputs) {
  loops.for_each_scalar(state.lines, [=] SHARDRUN_HD(Index line) {
    Summary summary;
    if (state.needs.sum) summary.sum.add(state.sums[line]);
    if (state.needs.squares) summary.squares.add(state.squares[line]);
    summary.missing = state.missing[line];
    summary.count = length - summary.missing;
    summary.keys = {state.keys[2 * line], state.keys[2 * line + 1]};
    summary.least_at = state.positions[2 * line];
    summary.greatest_at = state.positions[2 * line + 1];
    summary.write<T>(outputs, line);
  });
}

// One thread takes each line from start to finish. For short lines that beats keeping shared state.
template <class T, class Loops>
void summarize(Loops& loops, const View& tile, Lines lines, Needs needs, const StatOutputs& outputs) {
  loops.for_each_scalar(lines.count(), [=] SHARDRUN_HD(Index line) {
    const T* values = tile.as<T>() + lines.start_of(line);
    Summary summary;
    RegisterSum<Values<T>> sum;
    RegisterSum<Squares<T>> squares;
    ExtremeKeys best{no_index, no_index};
    Index count = 0;
    for (Index step = 0; step < lines.length; ++step) {
      const T value = values[step * lines.inner];
      if (tile.missing.is(value)) continue;
      if (needs.sum) sum.add(value, summary.sum);
      if (needs.squares) squares.add(value, summary.squares);
      const auto keys = ExtremeKeys::of(value);
      if (needs.positions && (count == 0 || keys.least < best.least)) summary.least_at = step;
      if (needs.positions && (count == 0 || keys.greatest < best.greatest)) summary.greatest_at = step;
      best = {std::min(best.least, keys.least), std::min(best.greatest, keys.greatest)};
      ++count;
    }
    sum.flush(summary.sum);
    squares.flush(summary.squares);
    summary.keys = best;
    summary.count = count;
    summary.missing = lines.length - count;
    summary.write<T>(outputs, line);
  });
}

}  // namespace shardrun::reduce
