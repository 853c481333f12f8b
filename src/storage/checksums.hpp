// The checksums that follow the bytes of a chunk.
#pragma once

#include <cstdint>
#include <span>

namespace shardrun {

// `stored` points to the four bytes of the checksum.
bool matches_fletcher32(std::span<const std::byte> data, const unsigned char* stored);
bool matches_crc32c(std::span<const std::byte> data, const unsigned char* stored);

}  // namespace shardrun
