#include "array/slice.hpp"

#include <fmt/ranges.h>

#include "array/auxiliary.hpp"
#include "array/lattice.hpp"
#include "core/box.hpp"

namespace shardrun {

Slice::Slice(const std::shared_ptr<const Source>& whole, const Subscript& subscript)
    : Slice(whole, subscript.apply_to(whole->schema().shape, whole->name()), subscript.text()) {}

Slice::Slice(std::shared_ptr<const Source> whole, AxisPicks picks, std::string subscript)
    : Source(whole->name() + subscript),
      whole_(std::move(whole)),
      subscript_(std::move(subscript)),
      picks_(std::move(picks)) {
  schema_ = whole_->schema();
  if (claimed_count(schema_.shape) > max_elements) throw bad_input("{} has more than 2^54 values", whole_->name());
  const Shape strides = dense_strides(schema_.shape);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) first_element_ += picks_.taken[axis].first * strides[axis];
  for (const auto& axis : picks_.axes) steps_.push_back(axis ? picks_.taken[*axis].step * strides[*axis] : 0);

  lengths_ = schema_.shape = picks_.shape();
  if (lengths_.empty()) {
    lengths_ = {1};
    steps_ = {0};
  }
  schema_.dimension_names = [this] { return dimension_names(); };
  schema_.coordinate = std::bind_front(&Slice::coordinate, this);
  schema_.labels = [this](std::size_t axis) {
    const auto own = picks_.axes.at(axis);
    const auto all = own ? whole_->schema().labels(*own) : std::vector<std::string>();
    std::vector<std::string> picked(all.empty() ? 0 : schema_.shape[axis]);
    for (Index i = 0; i < std::ssize(picked); ++i) picked[i] = all[picks_.taken[*own].at(i)];
    return picked;
  };
  key_ = whole_->key() + identity();
  derive_hints();
}

std::string Slice::identity() const {
  std::string text = fmt::format("\nslice ({})", fmt::join(schema_.shape, ","));
  for (const Progression& taken : picks_.taken) text += fmt::format(" {}+{}*{}", taken.first, taken.count, taken.step);
  return text;
}

void Slice::derive_hints() {
  hints_ = whole_->hints();
  hints_.is_column_major &= keeps_rows() && schema_.columns() > 1;
  if (const Shape chunk = std::exchange(hints_.chunk_shape, {}); !chunk.empty()) {
    for (const auto& axis : picks_.axes)
      hints_.chunk_shape.push_back(axis ? ceil_div(chunk[*axis], std::abs(picks_.taken[*axis].step)) : 1);
  }
  if (hints_.chunk_rows == 0) return;
  // Threads that wait for a chunk decode the next ones, which the slice may skip. With a chunk a tile, few wait.
  hints_.is_one_array = false;
  // Without the first axis, the rows of the slice lie side by side in one row of the whole.
  const Index reach = keeps_rows() ? ceil_div(hints_.chunk_rows, std::abs(picks_.taken.front().step))
                                   : ceil_div(hints_.chunk_span, std::max<Index>(std::abs(steps_.front()), 1));
  hints_.chunk_rows = std::clamp<Index>(reach, 1, std::max<Index>(schema_.rows(), 1));
  hints_.chunk_span = std::min(hints_.chunk_span, schema_.columns());
  const ReadHints& whole = whole_->hints();
  const Index used = std::max<Index>(hints_.chunk_rows * hints_.chunk_span, 1);
  hints_.decoded_per_value =
      static_cast<Index>(std::clamp<Int128>(Int128{whole.chunk_rows} * whole.chunk_span / used, 1, max_elements));
}

void Slice::read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const {
  for (const ColumnRun& run : runs) {
    for_each_box(lengths_, rows, run.columns, [&](const Box& box, Index offset) {
      Shape to_steps = dense_strides(box.count, destination.column_step);
      to_steps.front() = destination.row_step;
      Lattice lattice{.first = first_element_, .to = destination.from(0, run.place + offset, form.type).first};
      for (std::size_t axis = 0; axis < lengths_.size(); ++axis) {
        lattice.first += box.start[axis] * steps_[axis];
        lattice.axes.push_back({box.count[axis], steps_[axis], to_steps[axis]});
      }
      read_lattice(*whole_, std::move(lattice), form);
    });
  }
}

std::string Slice::describe(Index row, Index column) const {
  Index element = first_element_;
  for_each_box(lengths_, {row, row + 1}, {column, column + 1}, [&](const Box& box, Index) {
    element += std::inner_product(steps_.begin(), steps_.end(), box.start.begin(), Index{0});
  });
  const Index width = whole_->schema().columns();
  return whole_->describe(element / width, element % width);
}

ReadNotes Slice::notes(Range rows) const {
  if (picks_.taken.empty()) return whole_->notes({0, 1});
  const Progression& taken = picks_.taken.front();
  return whole_->notes(taken.hull(keeps_rows() ? rows : Range{0, taken.count}));
}

std::vector<Auxiliary> Slice::auxiliaries() const { return sliced(whole_->auxiliaries(), picks_); }

void Slice::add_to(Fingerprint& fingerprint) const {
  whole_->add_to(fingerprint);
  fingerprint.add_text(identity());
}

std::vector<std::string> Slice::dimension_names() const {
  const std::vector<std::string> all = whole_->schema().dimension_names();
  std::vector<std::string> names(picks_.axes.size());
  std::ranges::transform(picks_.axes, names.begin(), [&](const auto& axis) { return axis ? all[*axis] : ""; });
  return names;
}

std::optional<Coordinate> Slice::coordinate(std::size_t axis, Range indices) const {
  const auto own_axis = picks_.axes.at(axis);
  if (!own_axis) return {};
  return coordinate_at(picks_.taken[*own_axis], indices, std::bind_front(whole_->schema().coordinate, *own_axis));
}

std::optional<Coordinate> coordinate_at(const Progression& taken, Range indices,
                                        const std::function<std::optional<Coordinate>(Range)>& whole) {
  const Range hull = taken.hull(indices);
  auto found = whole(hull);
  if (!found) return {};
  std::vector<long double> values(indices.size());
  for (Index i = 0; i < indices.size(); ++i) values[i] = found->values[taken.at(indices.begin + i) - hull.begin];
  found->values = std::move(values);
  return found;
}

}  // namespace shardrun
