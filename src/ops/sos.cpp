#include "kernels/sos.hpp"

#include "ops/line_statistics.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

void copy(Team& team, const Input& input, const Target& target) {
  const Plan plan = team.plan(input.shape(), Axis::all, {size_of(input.type()), size_of(input.type())});
  team.for_each(plan.tiles_per_group(), [&](Worker& worker, Index number) {
    const Region region = plan.tile(0, number).region;
    worker.store(target, region, worker.load(input, region, input.type()).data);
  });
}

}  // namespace

Json run_sos(Context& context) {
  const Input input = context.open_table();
  const Type result_type = context.step.dtype.value_or(widest(input.value_type()));
  std::vector targets{Target::of("sos", result_type, {input.rows()}, input.missing().declared)};
  std::optional<Input> ids;
  if (!context.step.id.empty()) {
    ids = context.open_beside(input, context.step.id, "--id", NanPolicy::propagate);
    targets.push_back(Target::of("id", ids->type(), ids->shape(), ids->missing().declared));
    if (ids->missing().declared && !is_float(ids->type())) targets.back().spec.fill_bits = ids->missing().bits;
  }
  targets = context.results.declare(targets);
  const Target& target = targets.front();
  Team& team = context.start();
  if (ids) copy(team, *ids, targets.back());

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
