#include "kernels/add.hpp"

#include <fmt/ranges.h>

#include "array/joins.hpp"
#include "array/units.hpp"
#include "ops/common/operation.hpp"

namespace shardrun {
namespace {

Computation prepare_add(Context& context) {
  const Input& left = context.open_operand(0);
  const Input& right = context.open_operand(1);
  if (left.shape() != right.shape()) {
    throw bad_input("add needs inputs of one shape, but {} is ({}) and {} is ({})", left.name(),
                    fmt::join(left.shape(), ", "), right.name(), fmt::join(right.shape(), ", "));
  }
  if (!context.step.joins_as_is) require_same_axes(left, right, "the operands of add");
  context.note_row_order(left);
  context.note_row_order(right);
  const Type common = promote(left.type(), right.type());
  const bool may_be_missing = left.missing().declared || right.missing().declared;
  Target target = Target::of("add", context.step.dtype.value_or(promote(left.value_type(), right.value_type())),
                             left.shape(), may_be_missing);
  target.spec.dimensions = dimensions_of(left);
  if (std::ranges::all_of(target.spec.dimensions, &std::string::empty, &Dimension::name))
    target.spec.dimensions = dimensions_of(right);
  if (units_agree(units_of(left), units_of(right))) target.spec.units = units_of(left);
  target = context.declare(target);

  return {[&left, &right, common, target](Executor& executor, Journal& journal) {
    const Type type = kernel_type(common);
    const Index buffer_bytes =
        Worker::load_bytes(left, type) + Worker::load_bytes(right, type) + size_of(target.spec.type);
    Pass pass(executor, journal, left.shape(), Axis::all, {size_of(common), buffer_bytes});
    pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
      const View first = worker.load(left, tile.region, type, 0);
      const View second = worker.load(right, tile.region, type, 1);
      worker.backend().run(elementwise::Add{first, second, worker.output(target, tile.region.size())});
      worker.store({&target, 1}, tile.region);
    });
    return describe_array(target);
  }};
}

}  // namespace

Operation add_operation() {
  return {{.name = "add",
           .summary = "The sum of two arrays, element by element",
           .example = "points.h5:/data points.h5:/data -o twice.h5",
           .operands = {.form = "INPUT INPUT", .count = 2},
           .options = join({{dtype_option(), nan_option()}, reading_options(), running_options()})},
          prepare_add,
          [](const report::Result& result) { return report::spread_figures(result, "add", "sums", "sum"); }};
}

}  // namespace shardrun
