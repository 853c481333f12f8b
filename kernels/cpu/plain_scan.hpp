// The CPU's quick sums over wide scan blocks, with the bits of the loops in scan.hpp.
//
// They take floats that are finite and not huge, and integers whose sums fit 64 bits. For anything else they return
// false, and the general loops must do the whole tile again.
#pragma once

#include "kernels/output.hpp"
#include "kernels/scan_tile.hpp"

namespace shardrun::cpu {

bool try_wide_totals(const ScanTile& tile);
bool try_wide_scan(const ScanTile& tile, const Output& out);

}  // namespace shardrun::cpu
