#include "formats/text/array.hpp"

#include "formats/plain/variable.hpp"
#include "formats/text/columns.hpp"
#include "formats/text/refusal.hpp"

namespace shardrun::importing {
namespace {

constexpr Index tile_side = 512;
constexpr Index tile_values = tile_side * tile_side;

// Reads ahead where reads lie close together, so that short runs do not cost a system call each.
class Window {
 public:
  Window(Source::Rest values, const ArrayHeader& header)
      : file_(std::move(values.file)),
        array_{.offset = values.offset, .type = header.type, .is_swapped = header.is_swapped},
        count_(count_of(header.shape)) {}

  template <class T>
  const T* read(Range run) {
    if (run.begin < held_.begin || run.end > held_.end) {
      const bool is_near = run.begin >= held_.begin && run.begin <= held_.end + tile_side;
      held_ = {run.begin, std::min(count_, run.end + (is_near ? 8 * tile_side : 0))};
      values_.resize(held_.size());
      array_.read(file_, Region::flat(held_), values_.data());
    }
    return reinterpret_cast<const T*>(values_.data()) + (run.begin - held_.begin);
  }

 private:
  File file_;
  PlainArray array_;
  Index count_;
  Range held_;
  std::vector<std::uint64_t> values_;
};

// Where a column starts in a Fortran-ordered array.
Index fortran_start(const Shape& shape, Index column) {
  Index start = 0;
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    start = start * shape[axis] + column % shape[axis];
    column /= shape[axis];
  }
  return start * shape.front();
}

template <class T>
void gather_by_column(Window& window, const Shape& shape, Range rows, const std::vector<Index>& columns, T* tile) {
  for (std::size_t at = 0; at < columns.size(); ++at) {
    const Index start = fortran_start(shape, columns[at]);
    const T* values = window.read<T>({start + rows.begin, start + rows.end});
    for (Index row = 0; row < rows.size(); ++row) tile[row * columns.size() + at] = values[row];
  }
}

template <class T>
void gather_by_row(Window& window, Index width, Range rows, const std::vector<Index>& columns, T* tile) {
  std::vector<Range> runs;
  for (const Index column : columns) {
    if (runs.empty() || runs.back().end != column) runs.push_back({column, column});
    ++runs.back().end;
  }
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (const Range& run : runs)
      tile = std::copy_n(window.read<T>({row * width + run.begin, row * width + run.end}), run.size(), tile);
  }
}

// Returns the first value that `type` refused.
template <class T>
std::optional<Fault> change_type(const std::vector<T>& tile, Type type, void* to) {
  std::int64_t fault = no_index;
  const Output out{to, &fault, type};
  for (Index at = 0; at < std::ssize(tile); ++at)
    out.put(at, static_cast<std::conditional_t<is_float_v<T>, double, Int128>>(tile[at]));
  return Fault::unpack(fault);
}

template <class T>
void copy_tiles(const Source& source, Window& window, const ArrayHeader& header, const Columns& columns, Type type,
                Sink& sink) {
  const Range all_rows{0, rows_of(header.shape)};
  const Range all_columns{0, columns.size()};
  const bool by_column = header.is_fortran && header.shape.size() > 1;
  // A transposition wants long runs both to read and to write.
  const Index width = std::min(columns.size(), tile_values / (by_column ? std::min(all_rows.end, tile_side) : 1));
  const Index height = tile_values / width;
  std::vector<T> tile;
  std::vector<std::uint64_t> changed;
  for (Index down = 0; down < all_rows.pieces(height); ++down) {
    for (Index across = 0; across < all_columns.pieces(width); ++across) {
      const Range rows = all_rows.piece(down, height);
      const Range kept = all_columns.piece(across, width);
      const std::vector<Index> sources = columns.sources(kept);
      const Region region{rows.begin * columns.size() + kept.begin, rows.size(), kept.size(), columns.size()};
      tile.resize(region.size());
      by_column ? gather_by_column(window, header.shape, rows, sources, tile.data())
                : gather_by_row(window, columns_of(header.shape), rows, sources, tile.data());
      if (type == header.type) {
        sink.write(region, tile.data());
        continue;
      }
      changed.resize(tile.size());
      if (const auto fault = change_type(tile, type, changed.data())) {
        throw bad_input("{}: the value at row {}, column {} {}", source.name(), rows.begin + fault->index / kept.size(),
                        sources[fault->index % kept.size()], describe_refusal(fault->kind, type));
      }
      sink.write(region, changed.data());
    }
  }
}

}  // namespace

void copy_array(Source& source, const ArrayHeader& header, const Request& request, Sink& sink) {
  const Columns columns(request.columns, columns_of(header.shape), source.name());
  const Index bytes = count_of(header.shape) * size_of(header.type);
  Source::Rest values = source.rest(bytes, request.scratch_folder);
  plain::check_length(source.name(), header.shape, name_of(header.type), size_of(header.type), values.bytes);
  const Type type = request.dtype.value_or(header.type);
  sink.declare({type, request.columns.empty() ? header.shape : columns.shape(rows_of(header.shape))});
  if (bytes == 0) return;
  Window window(std::move(values), header);
  with_type(header.type, [&]<class T>(T) { copy_tiles<T>(source, window, header, columns, type, sink); });
}

}  // namespace shardrun::importing
