#include "ops/common/features.hpp"

#include "array/as_matrix.hpp"
#include "array/auxiliary.hpp"
#include "array/joins.hpp"

namespace shardrun {
namespace {

// The axes of `values` line up with these axes of the table, in order.
void require_same_row_axes(const Context& context, const Input& table, const AxisSet& row_axes, const Input& values,
                           const char* option) {
  const std::string what = fmt::format("the data and --{}", option);
  const auto names = table.schema().dimension_names();
  std::set<std::string> shared;
  for (std::size_t own = 0; const Index axis : numbers_of(row_axes)) {
    const auto theirs = LinedUpAxis::of(values.name(), values.schema(), own++);
    if (!theirs.name.empty() && theirs.name != names[axis] && std::ranges::count(names, theirs.name) > 0) {
      throw disagreement(what, fmt::format("the order of their axes, but {} has {} and {} has {}", table.name(),
                                           describe_axes(table), values.name(), describe_axes(values)));
    }
    if (context.lines_up_by_position(axis)) continue;
    require_same_coordinates(LinedUpAxis::of(table.name(), table.schema(), axis), theirs, what);
    shared.insert(names[axis]);
  }
  require_same_auxiliaries(table, values, shared, what);
}

}  // namespace

Features::Features(const Input& table, const std::string& axis_text)
    : table_(&table), axes_(resolve_axes(axis_text, table)), matrix_(as_matrix(table, axes_)) {}

Computation Features::adapted(Computation work) const {
  work.workload.least_tile_bytes = std::max(work.workload.least_tile_bytes, least_tile_bytes());
  return along_axes(std::move(work), axes_, *table_, matrix_);
}

// Features that come before an axis of the rows lie far apart. Each then takes a read of its own in every tile, and
// along the first axis each file must be opened too. Only a tile of many rows pays for that.
Index Features::least_tile_bytes() const {
  constexpr Index bytes_a_read = 4 << 10;
  constexpr Index bytes_a_file = 256 << 10;
  constexpr Index most_bytes = 32 << 20;
  constexpr Index least_tiles = 8;
  if (matrix_->is_in_memory()) return 0;
  Index reads = 1;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (axes_[axis] && std::find(axes_.begin() + axis, axes_.end(), false) != axes_.end())
      reads *= table_->shape()[axis];
  }
  if (reads == 1) return 0;
  Index files = 0;
  if (axes_.front()) table_->sources().front()->for_each_part([&](const Part&) { ++files; });
  const Index wanted = std::max(std::min(reads, most_bytes) * bytes_a_read, files * bytes_a_file);
  return std::min({wanted, most_bytes, count_of(matrix_->shape()) * size_of(matrix_->type()) / least_tiles});
}

Target Features::by_row(Target target) const {
  // A scalar is a table of one row.
  target.spec.shape = axes_.empty() ? Shape{1} : lengths_of(table_->shape(), other_axes(axes_));
  target.spec.dimensions = dimensions_of(*table_, other_axes(axes_));
  return target;
}

std::shared_ptr<const Input> Features::open_by_row(Context& context, const std::string& text, const char* option,
                                                   NanPolicy nan) const {
  // Where the option takes only an INPUT, the text names one however it looks.
  if (context.step.operation->find(option)->input_in(text).empty()) {
    const Input& computed = context.open_along(*table_, other_axes(axes_), text, option);
    return as_matrix(computed, AxisSet(computed.shape().size(), false));
  }
  if (are_all_but_first()) return {std::shared_ptr<void>(), &context.open_beside(*table_, text, option, nan)};
  const Input& values =
      axes_.front() ? context.open_whole(text, option) : context.open_beside(*table_, text, option, nan);
  const Shape wanted = lengths_of(table_->shape(), other_axes(axes_));
  const bool is_flat = values.shape() == Shape{matrix_->rows()};
  if (values.shape() != wanted && !is_flat) {
    throw bad_input("--{} {} is {}, but needs one value for each row, which is {}", option, values.name(),
                    shape_text(values.shape()), shape_text(wanted));
  }
  if (values.shape() == wanted && !context.step.joins_as_is)
    require_same_row_axes(context, *table_, other_axes(axes_), values, option);
  return as_matrix(values, AxisSet(values.shape().size(), false));
}

Computation along_axes(Computation work, const AxisSet& axes, const Input& table, std::shared_ptr<const Input> matrix) {
  work.axes = axes;
  if (matrix.get() == &table) return work;
  // The steps of a job share a read by the table's rows, which are not the matrix's.
  work.is_one_pass = false;
  work.workload.least_tile_bytes = std::max(work.workload.least_tile_bytes, matrix->least_tile_bytes());
  work.compute = [matrix = std::move(matrix), compute = std::move(work.compute)](Executor& executor, Journal& journal) {
    if (executor.sharded_input() != nullptr) executor.follow_shards_of(matrix.get());
    return compute(executor, journal);
  };
  return work;
}

}  // namespace shardrun
