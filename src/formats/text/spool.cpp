#include "formats/text/spool.hpp"

namespace shardrun::importing {

void Spool::flush() {
  if (!file_) file_ = File::scratch(folder_);
  file_.write(block_.get(), sizeof(Block), flushed_blocks_++ * sizeof(Block));
  held_ = 0;
}

void Spool::drain(Type type, Sink& sink) {
  const Range all{0, flushed_blocks_ * block_cells + held_};
  if (file_) flush();
  std::vector<std::uint64_t> values(block_cells);
  std::int64_t fault = no_index;
  const Output out{values.data(), &fault, type};
  for (Index number = 0; number < all.pieces(block_cells); ++number) {
    if (file_) file_.read(block_.get(), sizeof(Block), number * sizeof(Block));
    const Range piece = all.piece(number, block_cells);
    for (Index at = 0; at < piece.size(); ++at) Cell{block_->kinds[at], block_->bits[at]}.put(out, at);
    sink.write(Region::flat(piece), values.data());
  }
}

}  // namespace shardrun::importing
