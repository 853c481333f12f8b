#include "storage/plain_array.hpp"

#include <boost/endian/conversion.hpp>

#include "core/box.hpp"
#include "core/error.hpp"
#include "core/strided_copy.hpp"
#include "kernels/cpu/simd.hpp"

namespace shardrun {
namespace {

void read_strided(const PlainArray& array, const File& file, Range run, std::byte* to) {
  const Index bytes = size_of(array.type);
  for_each_box(array.extent, run, [&](const Box& box, Index at) {
    StridedCopy block{.to = to + at * bytes, .run = bytes};
    for (Index axis = std::ssize(box.count) - 1, step = bytes; axis >= 0; step *= box.count[axis--]) {
      block.from += box.start[axis] * array.strides[axis];
      block.repeat({box.count[axis], array.strides[axis], step});
    }
    block.read_from(file, array.offset);
  });
}

constexpr Index length_bytes = 4;

// Moves bytes towards the front of a buffer, or to another. Rows are often so short that a call for each would show.
void move_forward(std::byte* to, const std::byte* from, Index bytes) {
  constexpr Index step = 32;
  if (bytes < step) return void(std::memmove(to, from, bytes));
  using Block [[gnu::vector_size(step)]] = char;
  Block block;
  Block last;
  std::memcpy(&last, from + bytes - step, step);
  for (Index at = 0; at + step < bytes; at += step) {
    std::memcpy(&block, from + at, step);
    std::memcpy(to + at, &block, step);
  }
  std::memcpy(to + bytes - step, &last, step);
}

[[noreturn, gnu::noinline]] void refuse_row(const File& file, Index row, Index claimed, Index length) {
  throw bad_input("{} is damaged, or has rows of different lengths: row {} claims {} values, but row 0 has {}",
                  file.name(), row, claimed, length);
}

// Copies the values of a piece without the lengths of the rows that start in it, and checks those.
void drop_row_lengths(const PlainArray& array, const File& file, Range piece, const std::byte* from, std::byte* to) {
  const Index bytes = size_of(array.type);
  const Index columns = array.extent.back();
  const Index first_row = ceil_div(piece.begin, columns);
  const Index head = (std::min(first_row * columns, piece.end) - piece.begin) * bytes;
  std::memmove(to, from, head);
  // The arguments stay in registers, where the stores cannot alias them.
  const auto close_up = [&file, first_row](const std::byte* source, std::byte* place, Index left, Index length,
                                           Index step) {
    for (Index row = first_row; left > 0; ++row, left -= step, source += length_bytes + step, place += step) {
      const Index claimed = boost::endian::load_little_s32(reinterpret_cast<const unsigned char*>(source));
      if (claimed != length) refuse_row(file, row, claimed, length);
      move_forward(place, source + length_bytes, std::min(step, left));
    }
  };
  cpu::with_simd(
      [&](auto) { close_up(from + head, to + head, piece.size() * bytes - head, columns, columns * bytes); });
}

// Rows are read to where they belong and closed up there, while they are in the core's cache. Their lengths take room,
// so the last few go through a buffer.
void read_rows_with_lengths(const PlainArray& array, const File& file, Range run, std::byte* to) {
  constexpr Index most_in_place = 256 << 10;
  constexpr Index staged_bytes = 32 << 10;
  thread_local std::vector<std::byte> staged(staged_bytes);
  const Index bytes = size_of(array.type);
  const Index columns = array.extent.back();
  const Index row_bytes = array.strides.front();
  // Of a value, or of its row's length if it is the first.
  const auto start_of = [&](Index value) {
    const Index column = value % columns;
    return array.offset + value / columns * row_bytes + (column == 0 ? -length_bytes : column * bytes);
  };
  for (Range piece{run.begin, run.begin}; piece.end < run.end;) {
    const Index left = (run.end - piece.end) * bytes;
    const bool is_in_place = left > staged_bytes;
    const Index room = is_in_place ? std::min(left, most_in_place) : staged_bytes;
    const Index fitting = (room - length_bytes) * columns / row_bytes;
    piece = {piece.end, std::min(piece.end + fitting, run.end)};
    std::byte* place = to + (piece.begin - run.begin) * bytes;
    std::byte* raw = is_in_place ? place : staged.data();
    file.read(raw, start_of(piece.end) - start_of(piece.begin), start_of(piece.begin));
    drop_row_lengths(array, file, piece, raw, place);
  }
}

}  // namespace

void PlainArray::read(const File& opened, const Region& region, void* to) const {
  const Index bytes = size_of(type);
  region.for_each_run([&](Range run, Index at) {
    std::byte* place = static_cast<std::byte*>(to) + at * bytes;
    if (has_row_lengths) return read_rows_with_lengths(*this, opened, run, place);
    if (!strides.empty()) return read_strided(*this, opened, run, place);
    opened.read(place, run.size() * bytes, offset + run.begin * bytes);
  });
  if (is_swapped) swap_bytes(to, region.size(), type);
}

void swap_bytes(void* data, Index count, Type type) {
  with_type(type, [&]<class T>(T) {
    const std::span words(static_cast<Bits<T>*>(data), count);
    cpu::with_simd([=](auto) {
      for (auto& word : words) word = boost::endian::endian_reverse(word);
    });
  });
}

}  // namespace shardrun
