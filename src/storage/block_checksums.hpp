// Checksums of the parts of a file that have been written, in whatever order and pieces that happened.
//
// A CRC-32 without its initial and final inversion is linear. So the checksums of neighbouring blocks merge into that
// of their union without the data, and the list stays short however many tiles it stands for.
#pragma once

#include <cstddef>
#include <mutex>

#include "core/region.hpp"

namespace shardrun {

struct BlockChecksum {
  Region block;           // in bytes of the file
  std::uint32_t crc = 0;  // of the bytes from the block's first to its last, with zeros between its runs

  // `bytes` holds the block's runs end to end.
  static BlockChecksum of(const Region& block, const std::byte* bytes);
  // `read` is asked for pieces of the block in order, each of up to `piece_bytes`.
  static BlockChecksum of(const Region& block, Index piece_bytes, const std::function<const std::byte*(Range)>& read);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(block.first, block.rows, block.columns, block.stride, crc);
  }
};

class BlockChecksums {
 public:
  // Blocks merge only up to this size, so that ranks and threads can share the work of checking them.
  static constexpr Index most_block_bytes = Index{64} << 20;

  // Threads may call at once. Blocks may overlap, if they agree on the bytes that they share.
  void add(const BlockChecksum& checksum);
  void clear();
  const std::vector<BlockChecksum>& merged();

 private:
  std::mutex mutex_;
  std::vector<BlockChecksum> list_;
  std::size_t merged_size_ = 0;
};

}  // namespace shardrun
