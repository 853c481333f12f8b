#include "array/permuted.hpp"

#include <fmt/ranges.h>

#include "array/lattice.hpp"
#include "core/box.hpp"

namespace shardrun {

Permuted::Permuted(std::shared_ptr<const Source> whole, Order order, std::optional<std::size_t> row_axes)
    : Source(whole->name()), whole_(std::move(whole)), order_(std::move(order)) {
  const Schema& own = whole_->schema();
  const std::size_t leading = row_axes.value_or(std::min<std::size_t>(order_.size(), 1));
  rows_ = side_of(std::span(order_).first(leading));
  columns_ = side_of(std::span(order_).subspan(leading));

  schema_ = {.packings = own.packings, .units = own.units};
  if (row_axes) {
    schema_.shape = {count_of(rows_.lengths), count_of(columns_.lengths)};
    schema_.dimension_names = [] { return std::vector<std::string>(2); };
  } else {
    for (const std::size_t axis : order_) schema_.shape.push_back(own.shape[axis]);
    schema_.dimension_names = [this] {
      const auto all = whole_->schema().dimension_names();
      std::vector<std::string> names(order_.size());
      std::ranges::transform(order_, names.begin(), [&](std::size_t axis) { return all[axis]; });
      return names;
    };
    schema_.coordinate = [this](std::size_t axis, Range indices) {
      return whole_->schema().coordinate(order_[axis], indices);
    };
    schema_.labels = [this](std::size_t axis) { return whole_->schema().labels(order_[axis]); };
  }
  key_ = whole_->key() + identity();

  Order long_axes = order_;
  std::erase_if(long_axes, [&](std::size_t axis) { return own.shape[axis] == 1; });
  keeps_order_ = std::ranges::is_sorted(long_axes);
  if (leading > 0 && order_.front() == 0) rows_a_row_ = schema_.rows() / std::max<Index>(own.rows(), 1);
  if (whole_->shard_bounds().size() > 2 && rows_a_row_ == 0 && schema_.rows() > 0)
    throw bad_input("the first axis of {} must stay the first, since each rank holds some of its rows", name_);
  derive_hints(leading);
}

Permuted::Side Permuted::side_of(std::span<const std::size_t> axes) const {
  const Shape& shape = whole_->schema().shape;
  const Shape strides = dense_strides(shape);
  Side side;
  bool may_join = false;
  for (const std::size_t axis : axes) {
    if (shape[axis] == 1) continue;
    if (may_join && axis > 0 && side.steps.back() == strides[axis] * shape[axis]) {
      side.lengths.back() *= shape[axis];
      side.steps.back() = strides[axis];
    } else {
      side.lengths.push_back(shape[axis]);
      side.steps.push_back(strides[axis]);
    }
    may_join = axis > 0;  // a source is read by its rows, so those stay an axis of their own
  }
  return side;
}

std::string Permuted::identity() const {
  return fmt::format("\naxes ({}) as ({})", fmt::join(order_, ","), fmt::join(schema_.shape, ","));
}

void Permuted::derive_hints(std::size_t row_axes) {
  const ReadHints& own = whole_->hints();
  hints_ = own;
  hints_.chunk_shape.clear();
  if (own.chunk_shape.size() == order_.size() && row_axes == 1 && schema_.shape.size() == order_.size()) {
    for (const std::size_t axis : order_) hints_.chunk_shape.push_back(own.chunk_shape[axis]);
  }
  const auto least_step = [&](const Side& side) {
    // The first axis is the densest of a column-major whole.
    const bool is_densest = own.is_column_major && std::ranges::count(side.steps, whole_->schema().columns()) > 0;
    return side.steps.empty() ? no_index : (is_densest ? 0 : std::ranges::min(side.steps));
  };
  hints_.is_column_major = schema_.columns() > 1 && least_step(rows_) < least_step(columns_);
  if (own.chunk_rows == 0 || count_of(schema_.shape) == 0) return;

  // How far apart a chunk's first and last values lie among the indices of some axes.
  const Shape& shape = whole_->schema().shape;
  const Shape strides = dense_strides(shape);
  const auto reach = [&](std::span<const std::size_t> axes) {
    Index last = 0;
    for (const std::size_t axis : axes) {
      Index extent = axis == 0 ? own.chunk_rows : ceil_div(own.chunk_span, strides[axis]);
      if (own.chunk_shape.size() == shape.size()) extent = own.chunk_shape[axis];
      last = last * shape[axis] + std::clamp<Index>(extent, 1, shape[axis]) - 1;
    }
    return last + 1;
  };
  hints_.chunk_rows = reach(std::span(order_).first(row_axes));
  hints_.chunk_span = reach(std::span(order_).subspan(row_axes));
}

void Permuted::read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const {
  const auto add = [](Lattice& lattice, const Side& side, const Box& box, Index to_step) {
    const Shape to_steps = dense_strides(box.count, to_step);
    for (std::size_t axis = 0; axis < side.steps.size(); ++axis) {
      lattice.first += box.start[axis] * side.steps[axis];
      lattice.axes.push_back({box.count[axis], side.steps[axis], to_steps[axis]});
    }
  };
  for_each_box(std::span(rows_.lengths), rows, [&](const Box& row_box, Index row) {
    for (const ColumnRun& run : runs) {
      for_each_box(std::span(columns_.lengths), run.columns, [&](const Box& column_box, Index column) {
        Lattice lattice{.to = destination.from(row, run.place + column, form.type).first};
        add(lattice, rows_, row_box, destination.row_step);
        add(lattice, columns_, column_box, destination.column_step);
        std::ranges::sort(lattice.axes, std::greater(), &StridedCopy::Axis::from_step);
        read_lattice(*whole_, std::move(lattice), form);
      });
    }
  });
}

std::optional<GpuArray> Permuted::on_gpu() const {
  std::optional<GpuArray> array = whole_->on_gpu();
  if (!array || keeps_order_) return array;
  if (!array->has_shape(whole_->schema().shape)) return {};
  array->permute(order_);
  return array;
}

std::string Permuted::describe(Index row, Index column) const {
  const auto offset = [](const Side& side, Index index) {
    Index element = 0;
    for (std::size_t axis = side.steps.size(); axis-- > 0; index /= side.lengths[axis])
      element += index % side.lengths[axis] * side.steps[axis];
    return element;
  };
  const Index element = offset(rows_, row) + offset(columns_, column);
  const Index width = whole_->schema().columns();
  return whole_->describe(element / width, element % width);
}

ReadNotes Permuted::notes(Range rows) const {
  if (rows_a_row_ == 0) return whole_->notes({0, whole_->schema().rows()});
  return whole_->notes({rows.begin / rows_a_row_, ceil_div(rows.end, rows_a_row_)});
}

void Permuted::add_to(Fingerprint& fingerprint) const {
  whole_->add_to(fingerprint);
  fingerprint.add_text(identity());
}

std::vector<Index> Permuted::shard_bounds() const {
  std::vector<Index> bounds = whole_->shard_bounds();
  for (Index& row : bounds) row *= rows_a_row_;
  if (!bounds.empty()) bounds.back() = schema_.rows();
  return bounds;
}

void Permuted::borrow_rows(Index count) const { whole_->borrow_rows(ceil_div(count, std::max<Index>(rows_a_row_, 1))); }

}  // namespace shardrun
