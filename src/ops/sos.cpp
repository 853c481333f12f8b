#include "kernels/sos.hpp"

#include "ops/line_statistics.hpp"
#include "ops/operations.hpp"

namespace shardrun {

Json run_sos(Context& context) {
  const Input input = context.open(context.step.inputs.front());
  const Type result_type = context.step.dtype.value_or(widest(input.type()));
  const Target target = context.declare(Target::of("sos", result_type, {input.rows()}, input.missing().declared));
  Team& team = context.start();

  if (input.columns() > sos_max_width) {
    write_line_statistics(team, input, Axis::along_rows, {Stat::sos}, {target});
    return describe_array(target);
  }
  const Type type = float_kernel_type(input.type());
  const Plan plan =
      team.plan(input.shape(), Axis::along_rows,
                {size_of(input.type()), Worker::load_bytes(input, type), size_of(result_type), 1, sos_max_width});
  team.for_each(plan.groups(), [&](Worker& worker, Index group) {
    const Tile tile = plan.tile(group, 0);
    worker.backend().sos(worker.load(input, tile.region, type), !is_float(input.type()),
                         worker.output(target, tile.lines.size()));
    worker.store({&target, 1}, Region::flat(tile.lines));
  });
  return describe_array(target);
}

}  // namespace shardrun
