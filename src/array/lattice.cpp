#include "array/lattice.hpp"

#include "kernels/buffer.hpp"

namespace shardrun {
namespace {

using LatticeAxis = StridedCopy::Axis;

// Asking for one more run costs about as much as copying this many bytes.
constexpr Index run_overhead_bytes = 256;
constexpr Index most_runs = 1024;

// A lattice with rising steps, in the terms of the source's matrix.
struct Block {
  Index row = 0;
  Index column = 0;
  std::byte* to = nullptr;
  LatticeAxis rows{1, 1, 0};         // its from_step counts rows
  std::vector<LatticeAxis> columns;  // the outermost first
};

// How a block is asked for: the inner axes of its columns make one run with the gaps between their values, and the
// outer axes repeat that run.
struct Cover {
  std::size_t outer_axes = 0;
  Index runs = 1;
  Index run_length = 1;
  Index rows = 1;  // more than the block has, if the rows between its own are read too
  bool has_gaps = false;
  bool is_direct = true;  // the values can go straight to their places
  Index column_step = 1;  // between those places
};

class LatticeReader {
 public:
  LatticeReader(const Source& source, const Form& form, bool reads_gaps)
      : source_(source), form_(form), bytes_(size_of(form.type)), by_column_(source.hints().is_column_major) {
    if (!reads_gaps) return;
    const Index width = source.schema().columns();
    const Index span = source.hints().chunk_span;
    most_row_gap_ = cheap_gap_bytes / bytes_ / (by_column_ ? 1 : width);
    most_column_gap_ = by_column_ ? 0 : run_overhead_bytes / bytes_;
    // A wider gap could hold a chunk that nobody needs.
    if (span > 0) most_column_gap_ = std::min(most_column_gap_, span - 1);
  }

  void read(const Block& block) const {
    const Cover cover = cover_of(block);
    const bool is_large = !cover.is_direct && cover.rows * cover.runs * cover.run_length > piece_values;
    if (is_large || cover.runs > most_runs) {
      // Cutting across the order of storage would make the reads short.
      const bool cuts_rows = block.columns.empty() || (is_large && !by_column_ && block.rows.count > 1);
      return read_halves(block, cuts_rows);
    }
    if (cover.is_direct) return ask(block, cover, {block.to, block.rows.to_step, cover.column_step});
    try {
      read_through_buffer(block, cover);
    } catch (const Error&) {
      // A value in a gap, such as a NaN, is no reason to refuse the others.
      if (!cover.has_gaps) throw;
      LatticeReader(source_, form_, false).read(block);
    }
  }

 private:
  Cover cover_of(const Block& block) const {
    Cover cover{.outer_axes = block.columns.size(), .rows = block.rows.count};
    for (; cover.outer_axes > 0; --cover.outer_axes) {
      const LatticeAxis& axis = block.columns[cover.outer_axes - 1];
      const Index gap = axis.from_step - cover.run_length;
      const bool continues =
          gap == 0 && (cover.run_length == 1 || axis.to_step == cover.run_length * cover.column_step);
      const bool is_long = cover.is_direct && cover.run_length * bytes_ >= run_overhead_bytes;
      if (gap > most_column_gap_ || (!continues && is_long)) break;
      if (cover.run_length == 1) cover.column_step = axis.to_step;
      cover.has_gaps |= gap > 0;
      cover.is_direct &= continues;
      cover.run_length += (axis.count - 1) * axis.from_step;
    }
    for (const LatticeAxis& axis : std::span(block.columns).first(cover.outer_axes)) {
      cover.runs *= axis.count;
      cover.is_direct &= axis.to_step % cover.column_step == 0;
    }
    if (block.rows.from_step - 1 <= most_row_gap_) cover.rows = (block.rows.count - 1) * block.rows.from_step + 1;
    cover.has_gaps |= cover.rows > block.rows.count;
    cover.is_direct &= !cover.has_gaps;
    return cover;
  }

  void read_halves(const Block& block, bool cuts_rows) const {
    const LatticeAxis whole = cuts_rows ? block.rows : block.columns.front();
    for (Index number = 0; number < 2; ++number) {
      const Range taken = Range{0, whole.count}.share(number, 2);
      Block half = block;
      (cuts_rows ? half.row : half.column) += taken.begin * whole.from_step;
      (cuts_rows ? half.rows : half.columns.front()).count = taken.size();
      half.to += taken.begin * whole.to_step * bytes_;
      if (!cuts_rows && taken.size() == 1) half.columns.erase(half.columns.begin());
      read(half);
    }
  }

  // Reads the cover. The outer axes of the block give the places of the runs in the destination.
  void ask(const Block& block, const Cover& cover, StridedView destination) const {
    std::vector<ColumnRun> runs{{{block.column, block.column + cover.run_length}, 0}};
    runs.reserve(cover.runs);
    for (std::size_t number = cover.outer_axes; number-- > 0;) {
      const LatticeAxis& axis = block.columns[number];
      const Index inner_runs = std::ssize(runs);
      for (Index i = 0; i < (axis.count - 1) * inner_runs; ++i)
        runs.push_back(
            {runs[i].columns.shifted(axis.from_step), runs[i].place + axis.to_step / destination.column_step});
    }
    if (cover.rows > (block.rows.count - 1) * block.rows.from_step)
      return source_.read({block.row, block.row + cover.rows}, runs, form_, destination);
    for (Index i = 0; i < block.rows.count; ++i)
      source_.read(Range{0, 1}.shifted(block.row + i * block.rows.from_step), runs, form_,
                   destination.from(i, 0, form_.type));
  }

  void read_through_buffer(const Block& block, const Cover& cover) const {
    const Index width = cover.runs * cover.run_length;
    const Buffer buffer = Buffer::host(cover.rows * width * bytes_);
    const StridedView staged =
        by_column_ ? StridedView{buffer.data(), 1, cover.rows} : StridedView{buffer.data(), width, 1};
    const Index row_step = cover.rows > block.rows.count ? block.rows.from_step : 1;
    std::vector<LatticeAxis> picks{
        {block.rows.count, row_step * staged.row_step * bytes_, block.rows.to_step * bytes_}};
    // In the buffer, the runs lie end to end.
    Block packed = block;
    Index run_step = cover.run_length;
    for (std::size_t number = block.columns.size(); number-- > 0;) {
      const LatticeAxis& axis = block.columns[number];
      const bool is_outer = number < cover.outer_axes;
      const Index step =
          (is_outer ? std::exchange(run_step, run_step * axis.count) : axis.from_step) * staged.column_step;
      packed.columns[number].to_step = step;
      picks.push_back({axis.count, step * bytes_, axis.to_step * bytes_});
    }
    ask(packed, cover, staged);
    StridedCopy::of_values(0, block.to, bytes_, std::move(picks)).copy_from(buffer.data());
  }

  const Source& source_;
  const Form& form_;
  Index bytes_;
  bool by_column_;
  Index most_row_gap_ = 0;
  Index most_column_gap_ = 0;
};

}  // namespace

void read_lattice(const Source& source, Lattice lattice, const Form& form) {
  const Index width = source.schema().columns();
  Block block{.to = lattice.to};
  for (LatticeAxis axis : lattice.axes) {
    if (axis.count == 1) continue;
    if (axis.from_step < 0) {
      lattice.first += (axis.count - 1) * axis.from_step;
      block.to += (axis.count - 1) * axis.to_step * size_of(form.type);
      axis = {axis.count, -axis.from_step, -axis.to_step};
    }
    if (axis.from_step < width) {
      block.columns.push_back(axis);
    } else {
      block.rows = {axis.count, axis.from_step / width, axis.to_step};
    }
  }
  block.row = lattice.first / width;
  block.column = lattice.first % width;
  LatticeReader(source, form, true).read(block);
}

}  // namespace shardrun
