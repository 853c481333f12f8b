// A few hundred values in the first-level cache, and the vector loops that cut them into the words of cells.
#pragma once

#include "kernels/cells/block.hpp"

namespace shardrun::cpu {

inline constexpr int piece_size = 256;

// The values of a tile that make a piece: `count` of them, which are either `step` apart or listed.
struct PieceSource {
  int count = 0;
  cells::Offsets first;
  cells::Offsets step;
  const std::uint32_t* listed = nullptr;  // multiples of the step
  const double* weights = nullptr;
  const Index* positions = nullptr;  // one for each value of the tile, in place of the offsets' own
};

class Piece {
 public:
  // The terms must be plain.
  void load(const View& values, const cells::TileTerms& terms, const PieceSource& source);

  // Adds the counts and digits of value i to cell i of the planes.
  void add_to(const cells::CellBlock& planes, const cells::TileTerms& terms, const cells::CellFormat& digits);
  // Offers value i to cell i of the planes.
  void offer_to(const cells::CellBlock& planes) const;
  // Offers value i to the listed cell.
  void offer_to(const cells::CellBlock& block, const std::uint32_t* cells) const;

 private:
  template <class T>
  void load_as(const T* values, Missing missing, const cells::TileTerms& terms);

  int count_ = 0;
  alignas(64) std::int64_t gathered_[piece_size];
  alignas(64) double values_[piece_size];  // zero where missing or not finite
  alignas(64) double weights_[piece_size];
  alignas(64) double terms_[piece_size];
  alignas(64) std::int64_t counted_[4][piece_size];  // one where missing, and then for each class of NonFinite
  alignas(64) std::int64_t keys_[2][piece_size];
  alignas(64) Index positions_[piece_size];
};

// Adds cell i of the planes to the listed cell of a block that has the same format, and clears it.
void scatter(const cells::CellBlock& planes, int count, const cells::CellBlock& block, const std::uint32_t* cells);

// Adds all the first `count` cells of the planes to one cell of a block, and clears them.
void collapse(const cells::CellBlock& planes, int count, const cells::CellBlock* block, Index cell);

}  // namespace shardrun::cpu
