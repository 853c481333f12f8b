#include "kernels/add.hpp"

#include <fmt/ranges.h>

#include "array/joins.hpp"
#include "array/units.hpp"
#include "ops/common/elementwise.hpp"

namespace shardrun {
namespace {

Computation prepare_add(Context& context) {
  const auto operands = context.open_operands();
  const Input& left = *operands[0];
  const Input& right = *operands[1];
  if (left.shape() != right.shape()) {
    throw bad_input("add needs inputs of one shape, but {} is ({}) and {} is ({})", left.name(),
                    fmt::join(left.shape(), ", "), right.name(), fmt::join(right.shape(), ", "));
  }
  if (!context.step.joins_as_is) require_same_axes(left, right, "the operands of add");
  const bool may_be_missing = left.missing().declared || right.missing().declared;
  Target target = Target::of("add", context.step.dtype.value_or(promote(left.value_type(), right.value_type())),
                             left.shape(), may_be_missing);
  target.spec.dimensions = dimensions_of(left);
  if (std::ranges::all_of(target.spec.dimensions, &std::string::empty, &Dimension::name))
    target.spec.dimensions = dimensions_of(right);
  target.spec.units = units_of_sum({units_of(left), units_of(right)});
  return elementwise_work(context, operands, kernel_type(promote(left.type(), right.type())), std::move(target),
                          [](Worker& worker, std::span<const View> tiles, const Output& out) {
                            worker.backend().run(elementwise::Add{tiles[0], tiles[1], out});
                          });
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
