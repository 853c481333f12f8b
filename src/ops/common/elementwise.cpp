#include "ops/common/elementwise.hpp"

namespace shardrun {

Computation elementwise_work(Context& context, std::vector<const Input*> inputs, Type type, Target target,
                             Elementwise compute) {
  Demands demands{.input_bytes = 1, .buffer_bytes = size_of(target.spec.type)};
  for (const Input* input : inputs) {
    context.note_row_order(*input);
    demands.input_bytes = std::max(demands.input_bytes, size_of(input->type()));
    demands.buffer_bytes += Worker::load_bytes(*input, type);
  }
  return {[inputs = std::move(inputs), type, demands, target = context.declare(std::move(target)),
           compute = std::move(compute)](Executor& executor, Journal& journal) {
    Pass pass(executor, journal, target.spec.shape, Axis::all, demands);
    pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
      std::vector<View> tiles(inputs.size());
      for (int i = 0; i < std::ssize(inputs); ++i) tiles[i] = worker.load(*inputs[i], tile.region, type, i);
      compute(worker, tiles, worker.output(target, tile.region));
      worker.store({&target, 1}, tile.region);
    });
    return describe_array(target);
  }};
}

}  // namespace shardrun
