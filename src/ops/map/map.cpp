#include "kernels/expression/put.hpp"
#include "ops/common/elementwise.hpp"

namespace shardrun {
namespace {

Computation prepare_map(Context& context) {
  const Input& input = context.open_table();
  Target target =
      Target::of("map", context.step.dtype.value_or(input.value_type()), input.shape(), input.missing().declared);
  target.spec.dimensions = dimensions_of(input);
  target.spec.units = units_of(input);
  return elementwise_work(context, {&input}, kernel_type(input.type()), std::move(target),
                          [](Worker& worker, std::span<const View> tiles, const Output& out) {
                            worker.backend().run(elementwise::Put{tiles.front(), out});
                          });
}

}  // namespace

Operation map_operation() {
  return {{.name = "map",
           .summary = "The values of an expression, element by element",
           .example = "points.h5:/data --expr 'hypot(data[:,0], data[:,1])' -o radius.h5",
           .options = join({{dtype_option(), nan_option()}, reading_options(), running_options()})},
          prepare_map,
          [](const report::Result& result) { return report::spread_figures(result, "map", "values", "value"); }};
}

}  // namespace shardrun
