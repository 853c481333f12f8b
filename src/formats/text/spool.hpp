// Keeps cells on disk until the end of the text shows the array's size and type.
#pragma once

#include "formats/text/cell.hpp"
#include "formats/text/import.hpp"

namespace shardrun::importing {

class Spool {
 public:
  explicit Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void add(Cell cell) {
    if (held_ == block_cells) flush();
    block_->bits[held_] = cell.bits;
    block_->kinds[held_++] = cell.kind;
  }

  // The type must hold every cell.
  void drain(Type type, Sink& sink);

 private:
  static constexpr Index block_cells = 1 << 15;
  struct Block {
    std::uint64_t bits[block_cells];
    Cell::Kind kinds[block_cells];
  };

  void flush();

  std::filesystem::path folder_;
  File file_;
  std::unique_ptr<Block> block_ = std::make_unique<Block>();
  Index held_ = 0;
  Index flushed_blocks_ = 0;
};

}  // namespace shardrun::importing
