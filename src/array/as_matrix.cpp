#include "array/as_matrix.hpp"

#include "array/permuted.hpp"

namespace shardrun {
namespace {

// What an input selects, as a source again.
class Selected final : public Source {
 public:
  explicit Selected(const Input& input) : Source(input.name()), input_(input) {
    key_ = input.key();
    schema_ = input.schema();
    hints_ = input.sources().front()->hints();
    if (input.is_column_major() != hints_.is_column_major) std::swap(hints_.chunk_rows, hints_.chunk_span);
    hints_.is_column_major = input.is_column_major();
    if (columns_of(input.shape()) != input.sources().front()->schema().columns()) hints_.chunk_shape.clear();
  }

  // The form is the input's own, as the schema has the same packings.
  void read(Range rows, std::span<const ColumnRun> runs, const Form& /*form*/, StridedView destination) const override {
    input_.read_runs(rows, runs, destination);
  }
  InPlace in_place(Range elements) const override { return input_.in_place(Region::flat(elements)); }
  std::string describe(Index row, Index column) const override {
    return input_.describe(row * input_.columns() + column);
  }
  ReadNotes notes(Range /*rows*/) const override { return input_.sources().front()->notes(input_.rows_of_sources()); }
  void add_to(Fingerprint& fingerprint) const override {
    for (const auto& source : input_.sources()) source->add_to(fingerprint);
  }
  std::vector<Index> shard_bounds() const override { return input_.shard_bounds(); }
  void borrow_rows(Index count) const override { input_.borrow_rows(count); }

 private:
  const Input& input_;
};

}  // namespace

std::shared_ptr<const Input> as_matrix(const Input& input, const std::vector<bool>& column_axes) {
  Permuted::Order order(column_axes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto columns = std::ranges::stable_partition(order, [&](std::size_t axis) { return !column_axes[axis]; });
  const std::size_t row_axes = order.size() - columns.size();
  if (order.empty() || (row_axes == 1 && order.front() == 0)) return {std::shared_ptr<void>(), &input};
  return std::make_shared<const Input>(
      input.viewed_through(std::make_shared<Permuted>(std::make_shared<Selected>(input), order, row_axes)));
}

}  // namespace shardrun
