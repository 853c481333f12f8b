// Decompression and checksums for chunks. Threads may call at once. Damaged input throws a Failure.
#pragma once

#include <span>

#include "kernels/portable.hpp"

namespace shardrun {

using Bytes = std::span<const std::byte>;

inline constexpr Index checksum_bytes = 4;

// Each fills the whole of `to`.
void inflate(Bytes from, std::span<std::byte> to);
void decompress_zstd(Bytes from, std::span<std::byte> to);
void decompress_lzf(Bytes from, std::span<std::byte> to);
void unshuffle(Bytes from, Index element_bytes, std::byte* to);

// Returns the bytes before the checksum.
Bytes verify_fletcher32(Bytes from);

}  // namespace shardrun
