// The GPU's scan in a single pass. It gives the bits of the three kernels in scan.hpp, and reads the tile only once.
#pragma once

#include "kernels/backend.hpp"
#include "kernels/scan_tile.hpp"

namespace shardrun::scan {

struct Chain {
  // Each block tells the later ones its carry through a link of this size.
  static constexpr Index link_bytes = 64;

  ScanTile tile;            // whose `carries` has scratch_bytes()
  void* running = nullptr;  // as in Advance
  Output out;

  // A line of a single block needs no carry, and the blocks down a column are too short to pay for their links.
  static bool suits(const ScanTile& tile) { return tile.block == wide_block && tile.blocks() > 1; }
  static Index scratch_bytes(const ScanTile& tile) { return (1 + tile.lines.count() * tile.blocks()) * link_bytes; }

  void run(Backend& backend) const;
};

}  // namespace shardrun::scan
