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

// Checks the length of every row whose first value is in the run.
void read_rows_with_lengths(const PlainArray& array, const File& file, Range run, std::byte* to) {
  constexpr Index length_bytes = 4;
  constexpr Index staged_bytes = 64 << 10;  // which stay in the cache until they are copied
  thread_local std::vector<std::byte> staged(staged_bytes);
  const Index bytes = size_of(array.type);
  const Index columns = array.extent.back();
  const Index row_bytes = array.strides.front();
  const auto offset_of = [&](Index value) {
    return array.offset + value / columns * row_bytes + value % columns * bytes;
  };
  const Index step =
      row_bytes <= staged_bytes ? staged_bytes / row_bytes * columns : (staged_bytes - length_bytes) / bytes;

  for (Index i = 0; i < run.pieces(step); ++i) {
    const Range piece = run.piece(i, step);
    Index column = piece.begin % columns;
    const Index first = offset_of(piece.begin) - (column == 0 ? length_bytes : 0);
    file.read(staged.data(), offset_of(piece.end - 1) + bytes - first, first);
    const std::byte* from = staged.data();
    for (Index value = piece.begin; value < piece.end; column = 0) {
      if (column == 0) {
        const Index length = boost::endian::load_little_s32(reinterpret_cast<const unsigned char*>(from));
        if (length != columns) {
          throw bad_input("{} is damaged, or has rows of different lengths: row {} claims {} values, but row 0 has {}",
                          file.name(), value / columns, length, columns);
        }
        from += length_bytes;
      }
      const Index count = std::min(columns - column, piece.end - value);
      to = std::copy_n(from, count * bytes, to);
      from += count * bytes;
      value += count;
    }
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
