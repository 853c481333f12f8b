#include "ops/kmeans/scaling.hpp"

#include "ops/reduce/line_statistics.hpp"

namespace shardrun::kmeans {
namespace {

// How far rounding alone may spread the values of a constant, as a fraction of its size. A float64 is allowed a short
// chain of roundings, and the narrower types fewer, since their last bits may be all the signal that there is.
double rounding_spread(Type type) {
  switch (type) {
    case Type::f64: return 0x1p-47;
    case Type::f32: return 0x1p-22;
    default: return 0;
  }
}

}  // namespace

Scaling standardize(Executor& executor, const Input& input) {
  std::vector<Target> targets;
  for (const char* name : {"mean", "std"}) {
    targets.push_back(Target::of(name, Type::f64, {input.columns()}, input.missing().declared));
    targets.back().printed = true;
  }
  Results in_memory(executor.world(), executor.seconds(), "");
  targets = in_memory.declare(targets);
  Journal unsaved;
  write_line_statistics(executor, unsaved, input, Axis::down_columns, {Stat::mean, Stat::std}, targets);
  executor.release();

  const auto means = in_memory.collect(targets[0]);
  const auto spreads = in_memory.collect(targets[1]);
  Scaling scaling;
  for (Index column = 0; column < input.columns(); ++column) {
    const auto mean = same_bits<double>(means[column]);
    const auto spread = same_bits<double>(spreads[column]);
    double factor = 1 / spread;
    // The rounding of a large constant must not outweigh the other columns either.
    if (!(spread > rounding_spread(input.value_type()) * std::abs(mean)))
      factor = spread > 0x1p-10 ? 0x1p-10 / spread : 1;
    if (std::isinf(factor))
      throw bad_input("overflow: column {} of {} varies too little to standardize", column, input.name());
    scaling.offsets.push_back(std::isnan(mean) ? 0 : mean);  // a column with no value has no mean
    scaling.factors.push_back(factor);
  }
  return scaling;
}

}  // namespace shardrun::kmeans
