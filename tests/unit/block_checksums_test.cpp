#include "storage/block_checksums.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <random>

namespace shardrun {
namespace {

constexpr Index rows = 300;
constexpr Index width = 1000;

class TestTable {
 public:
  TestTable() {
    for (std::byte& byte : bytes_) byte = static_cast<std::byte>(random_());
  }

  // Tiles of the first `columns` columns, in random order.
  void add_tiles(BlockChecksums& checksums, Index columns, Index tile_rows, Index tile_columns) {
    std::vector<Region> tiles;
    for (Index row = 0; row < rows; row += tile_rows) {
      for (Index column = 0; column < columns; column += tile_columns) {
        tiles.push_back(
            {row * width + column, std::min(tile_rows, rows - row), std::min(tile_columns, columns - column), width});
      }
    }
    std::ranges::shuffle(tiles, random_);
    for (const Region& tile : tiles)
      checksums.add(BlockChecksum::of(tile, 7, [&](Range piece) { return &bytes_[piece.begin]; }));
  }

  std::uint32_t reference_crc(const Region& block) const {
    boost::crc_optimal<32, 0x04C11DB7, 0, 0, true, true> crc;
    const std::vector<std::byte> gap(std::max<Index>(block.stride - block.columns, 0));
    for (Index row = 0; row < block.rows; ++row) {
      if (row > 0) crc.process_bytes(gap.data(), gap.size());
      crc.process_bytes(&bytes_[block.first + row * block.stride], block.columns);
    }
    return crc.checksum();
  }

 private:
  std::mt19937 random_{1};
  std::vector<std::byte> bytes_ = std::vector<std::byte>(rows * width);
};

TEST(BlockChecksums, TilesMergeIntoTheChecksumOfTheirUnion) {
  TestTable table;
  for (const Index columns : {width, Index{333}}) {
    BlockChecksums checksums;
    table.add_tiles(checksums, columns, 30, 64);
    ASSERT_EQ(checksums.merged().size(), 1);
    const BlockChecksum whole = checksums.merged().front();
    EXPECT_EQ(whole.block.size(), rows * columns);
    EXPECT_EQ(whole.crc, table.reference_crc({0, rows, columns, width}));
  }
}

TEST(BlockChecksums, EveryBlockStaysTrueWhenManyTilesComeTwice) {
  TestTable table;
  BlockChecksums checksums;
  table.add_tiles(checksums, width, 7, 13);
  table.add_tiles(checksums, width, 1, 101);
  Index bytes = 0;
  for (const BlockChecksum& checksum : checksums.merged()) {
    EXPECT_EQ(checksum.crc, table.reference_crc(checksum.block));
    bytes += checksum.block.size();
  }
  EXPECT_EQ(bytes, 2 * rows * width);
}

TEST(BlockChecksums, ATerabyteInOrderTakesFewBlocks) {
  constexpr Index tile = 1 << 20;
  BlockChecksums checksums;
  for (Index at = 0; at < Index{1} << 40; at += tile) checksums.add({{at, 1, tile, 0}});
  EXPECT_EQ(checksums.merged().size(), (Index{1} << 40) / BlockChecksums::most_block_bytes);
}

}  // namespace
}  // namespace shardrun
