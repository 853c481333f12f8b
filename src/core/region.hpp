// Parts of a data set.
#pragma once

#include <functional>
#include <numeric>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun {

using Shape = std::vector<Index>;

// Beyond this, counts of bytes and positions in a Fault would overflow.
inline constexpr Index max_elements = Index{1} << 54;

inline Index rows_of(const Shape& shape) { return shape.empty() ? 1 : shape.front(); }

inline Index columns_of(const Shape& shape) {
  return shape.empty() ? 1 : std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
}

inline Index count_of(const Shape& shape) { return rows_of(shape) * columns_of(shape); }

// [begin, end)
struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  bool contains(Index index) const { return index >= begin && index < end; }

  Range shifted(Index by) const { return {begin + by, end + by}; }
  Range overlap(Range other) const {
    const Index first = std::max(begin, other.begin);
    return {first, std::max(first, std::min(end, other.end))};
  }

  // The pieces of `step` that cover this range.
  Index pieces(Index step) const { return ceil_div(size(), step); }
  Range piece(Index number, Index step) const {
    return {begin + number * step, std::min(end, begin + (number + 1) * step)};
  }

  // One of `parts` nearly equal shares, which start at multiples of `alignment`. Some may be empty.
  Range share(Index part, Index parts, Index alignment = 1) const {
    const auto start = [&](Index i) {
      return std::min(end, begin + static_cast<Index>((Int128{pieces(alignment)} * i + parts - 1) / parts) * alignment);
    };
    return {start(part), start(part + 1)};
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(begin, end);
  }
};

inline Index size_of(const std::vector<Range>& ranges) {
  return std::transform_reduce(ranges.begin(), ranges.end(), Index{0}, std::plus(), std::mem_fn(&Range::size));
}

// Leaves out an empty range, and joins one that touches the last.
inline void append_range(std::vector<Range>& ranges, Range range) {
  if (range.size() == 0) return;
  if (ranges.empty() || ranges.back().end != range.begin) return ranges.push_back(range);
  ranges.back().end = range.end;
}

// `rows` runs of `columns` elements, which start `stride` apart in the row-major order of a data set.
// In memory the runs lie end to end.
struct Region {
  Index first = 0;
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;

  static Region flat(Range range) { return of_rows(range, 1); }
  static Region of_rows(Range rows, Index columns) { return {rows.begin * columns, rows.size(), columns, columns}; }

  Index size() const { return rows * columns; }
  bool is_one_run() const { return rows <= 1 || stride == columns; }

  // The place in the data set of an element in memory.
  Index element(Index at) const { return first + at / columns * stride + at % columns; }

  // Calls visit(range in the data set, offset in memory).
  template <class Visit>
  void for_each_run(Visit visit) const {
    if (is_one_run()) return visit(Range{first, first + size()}, Index{0});
    for (Index row = 0; row < rows; ++row)
      visit(Range{first + row * stride, first + row * stride + columns}, row * columns);
  }

  // Calls visit(piece, offset in memory) for pieces of up to `most` elements.
  template <class Visit>
  void for_each_piece(Index most, Visit visit) const {
    if (!is_one_run() && columns <= most) {
      const Index step = most / std::max<Index>(columns, 1);
      for (Index row = 0; row < rows; row += step)
        visit(Region{first + row * stride, std::min(step, rows - row), columns, stride}, row * columns);
      return;
    }
    for_each_run([&](Range run, Index offset) {
      for (Index i = 0; i < run.pieces(most); ++i) visit(flat(run.piece(i, most)), offset + i * most);
    });
  }
};

}  // namespace shardrun
