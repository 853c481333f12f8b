#include <fmt/ranges.h>

#include "ops/operations.hpp"

namespace shardrun {

Json run_add(Context& context) {
  const Input left = context.open_operand(0);
  const Input right = context.open_operand(1);
  if (left.shape() != right.shape()) {
    throw bad_input("add needs inputs of one shape, but {} is ({}) and {} is ({})", left.name(),
                    fmt::join(left.shape(), ", "), right.name(), fmt::join(right.shape(), ", "));
  }
  const Type common = promote(left.type(), right.type());
  const bool may_be_missing = left.missing().declared || right.missing().declared;
  const Target target =
      context.declare(Target::of("add", context.step.dtype.value_or(promote(left.value_type(), right.value_type())),
                                 left.shape(), may_be_missing));
  Team& team = context.start();

  const Type type = kernel_type(common);
  const Index buffer_bytes =
      Worker::load_bytes(left, type) + Worker::load_bytes(right, type) + size_of(target.spec.type);
  const Plan plan = team.plan(left.shape(), Axis::all, {size_of(common), buffer_bytes});
  team.for_each(plan.tiles_per_group(), [&](Worker& worker, Index number) {
    const Region region = plan.tile(0, number).region;
    const View first = worker.load(left, region, type, 0);
    const View second = worker.load(right, region, type, 1);
    worker.backend().add(first, second, worker.output(target, region.size()));
    worker.store({&target, 1}, region);
  });
  return describe_array(target);
}

}  // namespace shardrun
