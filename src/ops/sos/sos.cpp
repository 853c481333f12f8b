#include "kernels/sos.hpp"

#include "ops/common/features.hpp"
#include "ops/reduce/line_statistics.hpp"
#include "ops/reduce/moments.hpp"

namespace shardrun {
namespace {

struct SosOptions {
  std::string axis;
  std::string id;
};

void copy(Executor& executor, Journal& journal, const Input& input, const Target& target) {
  Pass pass(executor, journal, input.shape(), Axis::all, {size_of(input.type()), size_of(input.type())});
  pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
    worker.store(target, tile.region, worker.load(input, tile.region, input.type()).data);
  });
}

// It depends on the shape and the axes alone, since it decides the bits. Exact sums take the values in any order, so
// features that lie far apart need not be brought together.
bool takes_exact_sums(const cells::Reduction& reduction) {
  const bool are_features_last = std::ranges::is_sorted(reduction.is_reduced);
  return reduction.line_length() > (are_features_last ? sos_max_width : short_cell_values);
}

void sum_squares(Executor& executor, Journal& journal, const Input& input, const Target& target) {
  // Sums of integers are exact either way, and the CPU finds those of narrow ones sooner without widening them.
  const bool is_narrow =
      !executor.on_gpu() && !is_float(input.type()) && size_of(input.type()) < 8 && input.columns() >= 32;
  if (is_narrow) return write_line_statistics(executor, journal, input, Axis::along_rows, {Stat::sos}, {target});
  const Type type = float_kernel_type(input.type());
  Pass pass(executor, journal, input.shape(), Axis::along_rows,
            {size_of(input.type()), Worker::load_bytes(input, type), size_of(target.spec.type), 1, sos_max_width});
  pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
    worker.backend().run(SumSquares{worker.load(input, tile.region, type), !is_float(input.type()),
                                    worker.output(target, Region::flat(tile.lines))});
    worker.store({&target, 1}, Region::flat(tile.lines));
  });
}

Computation prepare_sos(Context& context) {
  const auto& options = context.step.options<SosOptions>();
  const Input& table = context.open_table();
  const Features features(table, options.axis);
  const cells::Reduction reduction{.data = table, .is_reduced = features.axes()};
  const Input& input = features.matrix();
  const Type result_type = context.step.dtype.value_or(widest(input.value_type()));
  std::vector targets{features.by_row(Target::of("sos", result_type, {}, input.missing().declared))};
  std::shared_ptr<const Input> ids;
  if (!options.id.empty()) {
    ids = features.open_by_row(context, options.id, "id", NanPolicy::propagate);
    Target& id = targets.emplace_back(features.by_row(Target::of("id", ids->type(), {}, ids->missing().declared)));
    if (features.are_all_but_first()) id.spec.shape = ids->shape();  // a row may have several values
    id.spec.dimensions.resize(id.spec.shape.size());
    id.spec.units = units_of(*ids);
    if (ids->missing().declared && !is_float(ids->type())) id.spec.fill_bits = ids->missing().bits;
  }
  Computation work{
      [&input, reduction, ids, targets = context.results.declare(targets)](Executor& executor, Journal& journal) {
        if (ids) copy(executor, journal, *ids, targets.back());
        takes_exact_sums(reduction) ? write_moments(executor, journal, reduction, {Stat::sos}, {targets.front()})
                                    : sum_squares(executor, journal, input, targets.front());
        return describe_array(targets.front());
      }};
  work.is_one_pass = !takes_exact_sums(reduction) || quick_line_axis(reduction).has_value();
  return features.adapted(std::move(work));
}

}  // namespace

Operation sos_operation() {
  const Option id = option("id", &SosOptions::id, takes::input(), "copied to /id, with a row for each of the data's");
  return {{.name = "sos",
           .summary = "Each row's sum of squares",
           .example = "points.h5:/data --columns 0:3 -o energy.h5",
           .options = join({{features_option(&SosOptions::axis), id, dtype_option(), nan_option()},
                            reading_options(),
                            running_options()})},
          prepare_sos,
          [](const report::Result& result) {
            return report::spread_figures(result, "sos", "sums of squares", "sum of squares");
          }};
}

}  // namespace shardrun
