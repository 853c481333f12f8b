// The scan kernels, for any back end's loops. A tile takes three: Totals, Advance and Apply.
#pragma once

#include <vector>

#include "kernels/backend.hpp"
#include "kernels/cpu/plain_scan.hpp"
#include "kernels/scan_algebra.hpp"

namespace shardrun::scan {

template <class Visit>
void with_algebra(Type type, ScanOp op, Visit&& visit) {
  if (op == ScanOp::whole_sum) return visit(WholeSum{});
  with_kernel_type(type, [&]<class T>(T) {
    if (op != ScanOp::sum) return visit(RunningExtreme<T>{op == ScanOp::min});
    if constexpr (is_float_v<T>) {
      visit(std::conditional_t<sizeof(T) == 4, Float32Sum, Float64Sum>{});
    } else {
      visit(IntegerSum<T>{});
    }
  });
}

// One level of the tree of carries, shaped as lines of nodes.
struct Level {
  void* carries;
  Lines lines;
};

inline std::vector<Level> levels_of(const ScanTile& tile) {
  std::vector<Level> levels{{tile.carries, {tile.lines.outer, tile.blocks(), tile.lines.inner}}};
  while (levels.back().lines.length > carry_fan) {
    const auto [carries, lines] = levels.back();
    levels.push_back({static_cast<std::byte*>(carries) + lines.count() * lines.length * carry_bytes,
                      {lines.outer, ceil_div(lines.length, carry_fan), lines.inner}});
  }
  return levels;
}

// Replaces each group of `fan` nodes by what precedes them in the group, starting from the group's parent if
// `from_parents`. The parent, if there is one, is left holding the end of the group.
template <class Algebra, class Loops>
void scan_groups(Loops& loops, Level level, Index fan, void* parents, bool from_parents, bool replace) {
  using Carry = Algebra::Carry;
  const Index groups = ceil_div(level.lines.length, fan);
  loops.for_each_scalar(level.lines.count() * groups, [=] SHARDRUN_HD(Index parent) {
    const Lines& lines = level.lines;
    const Index along = parent / lines.inner;
    const Index step = along % groups * fan;
    const Index first = (along / groups * lines.length + step) * lines.inner + parent % lines.inner;
    Carry running = from_parents ? Scanner<Algebra>::carry_at(parents, parent) : Carry{};
    for (Index i = 0; i < std::min(fan, lines.length - step); ++i) {
      Carry& node = Scanner<Algebra>::carry_at(level.carries, first + i * lines.inner);
      const Carry next = running + node;
      if (replace) node = running;
      running = next;
    }
    if (parents != nullptr) Scanner<Algebra>::carry_at(parents, parent) = running;
  });
}

// Fills the tree with the totals of the blocks below each node.
template <class Algebra, class Loops>
void totals(Loops& loops, Algebra algebra, const ScanTile& tile) {
  const Scanner<Algebra> scanner{algebra, tile, {}};
  if (tile.block == wide_block) {
    if (!std::is_same_v<Loops, cpu::Loops> || !cpu::try_wide_totals(tile)) loops.wide_totals(scanner);
  } else {
    loops.for_each_scalar(scanner.block_count(), [=] SHARDRUN_HD(Index number) {
      const auto block = scanner.block(number);
      typename Algebra::Value total{};
      for (int i = 0; i < block.length; ++i) {
        total = total + scanner.load(scanner.elements()[block.first + i * scanner.tile.lines.inner]);
      }
      scanner.set_total(number, total);
    });
  }
  const auto levels = levels_of(tile);
  for (std::size_t i = 0; i + 1 < levels.size(); ++i) {
    scan_groups<Algebra>(loops, levels[i], carry_fan, levels[i + 1].carries, false, false);
  }
}

template <class Algebra, class Loops>
void apply(Loops& loops, Algebra algebra, const ScanTile& tile, const Output& out) {
  const auto levels = levels_of(tile);
  for (std::size_t i = levels.size() - 1; i > 0; --i) {
    scan_groups<Algebra>(loops, levels[i - 1], carry_fan, levels[i].carries, true, true);
  }
  const Scanner<Algebra> scanner{algebra, tile, out};
  if (std::is_same_v<Loops, cpu::Loops> && tile.block == wide_block && cpu::try_wide_scan(tile, out)) return;
  if (tile.block == wide_block) return loops.wide_scan(scanner);
  loops.for_each_scalar(scanner.block_count(), [=] SHARDRUN_HD(Index number) {
    const auto block = scanner.block(number);
    auto running = scanner.offset(number);
    for (int i = 0; i < block.length; ++i) {
      const Index at = block.first + i * scanner.tile.lines.inner;
      const auto element = scanner.elements()[at];
      const auto next = running + scanner.load(element);
      scanner.put(at, element, scanner.tile.exclusive ? running : next);
      running = next;
    }
  });
}

struct Totals {
  ScanTile tile;

  template <class Loops>
  void operator()(Loops& loops) const {
    with_algebra(tile.values.type, tile.op, [&](auto algebra) { totals(loops, algebra, tile); });
  }
};

// Turns a level of totals into offsets that start from `running`, one carry a line, and moves that past them. Without
// `running`, they start empty. This is the only kernel of a tile that must wait for the tile before.
struct Advance {
  Type type;
  ScanOp op;
  Level level;
  void* running;

  static Advance through(const ScanTile& tile, void* running) {
    return {tile.values.type, tile.op, levels_of(tile).back(), running};
  }

  template <class Loops>
  void operator()(Loops& loops) const {
    if (level.lines.length == 0) return;
    with_algebra(type, op, [&]<class Algebra>(Algebra) {
      scan_groups<Algebra>(loops, level, level.lines.length, running, running != nullptr, true);
    });
  }
};

struct Apply {
  ScanTile tile;
  Output out;

  template <class Loops>
  void operator()(Loops& loops) const {
    with_algebra(tile.values.type, tile.op, [&](auto algebra) { apply(loops, algebra, tile, out); });
  }
};

}  // namespace shardrun::scan
