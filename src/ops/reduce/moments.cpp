#include "ops/reduce/moments.hpp"

#include "array/as_matrix.hpp"
#include "engine/cells/cell_sums.hpp"
#include "engine/cells/task_grid.hpp"
#include "engine/cells/walk.hpp"
#include "kernels/cells/finish.hpp"
#include "ops/reduce/line_statistics.hpp"

namespace shardrun {
namespace {

using namespace cells;

// A line keeps limbs for every exponent, so more columns than this do not stay in the cache.
constexpr Index most_line_columns = 1024;
// Lines go in row-major order, and so hold all the chunks that a row crosses. Cells take a few chunks at a time.
constexpr Index most_layer_bytes = 8 << 20;
// The journal's model, where the statistics go by cells. A checkpoint without it goes on by lines.
constexpr std::string_view by_cells = "cells";

std::optional<Axis> line_axis(const Reduction& reduction) {
  if (reduction.key != nullptr || reduction.weights != nullptr) return {};
  const std::vector<bool>& reduced = reduction.is_reduced;
  const auto count = std::ranges::count(reduced, true);
  if (count == std::ssize(reduced)) return Axis::all;
  if (count == 1 && reduced.front()) return Axis::down_columns;
  return std::ranges::is_sorted(reduced) ? std::optional(Axis::along_rows) : std::nullopt;
}

// Whether the values come in runs that no key interrupts.
bool has_runs(const Reduction& reduction) {
  if (reduction.key == nullptr) return true;
  Index run = 1;
  for (auto axis = std::ssize(reduction.is_reduced) - 1; axis >= 0 && reduction.key->shape()[axis] == 1; --axis)
    run *= reduction.data.shape()[axis];
  return run >= cpu::least_run;
}

class Moments final : public Aggregate {
 public:
  Moments(Executor& executor, const Reduction& reduction, const std::vector<Stat>& stats,
          const std::vector<Target>& targets)
      : reduction_(reduction),
        stats_(stats),
        targets_(targets),
        sums_(executor, {.wanted = wanted(),
                         .type = reduction.data.type(),
                         .weight_type = reduction.weights == nullptr ? Type::f64 : reduction.weights->type(),
                         .line_length = reduction.line_length(),
                         .has_runs = has_runs(reduction),
                         .bytes = aggregate_bytes(executor)}) {}

  Type value_type() const override { return float_kernel_type(reduction_.data.type()); }
  Index cells_that_fit() const override { return sums_.cells_that_fit(); }

  void begin(const CellBox& box, const std::string& saved) override {
    box_ = box;
    sums_.begin(box.size(), saved);
  }
  void add(Worker& worker, const CellTile& tile) override { sums_.add(worker, tile); }
  std::string save() override { return sums_.save(); }

  std::optional<Index> end_read() override {
    return sums_.finish([this](Worker& worker, const CellBlock& block, Range cells) {
      box_.for_each_region(cells, reduction_.kept_count(), [&](const Region& region, Index first) {
        worker.backend().run(FinishCells{.block = block.slice(first - cells.begin, region.size()),
                                         .type = value_type(),
                                         .is_weighted = reduction_.weights != nullptr,
                                         .line_length = reduction_.line_length(),
                                         .outputs = statistic_outputs(worker, stats_, targets_, region)});
        worker.store(targets_, region);
      });
    });
  }

 private:
  Wanted wanted() const {
    Wanted wanted{.is_weighted = reduction_.weights != nullptr, .counts_values = reduction_.key != nullptr};
    for (const Stat stat : stats_) {
      wanted.needs.include(stat);
      wanted.divides |= stat == Stat::mean || stat == Stat::var || stat == Stat::std;
    }
    return wanted;
  }

  const Reduction& reduction_;
  const std::vector<Stat>& stats_;
  const std::vector<Target>& targets_;
  CellSums sums_;
  CellBox box_;
};

}  // namespace

std::optional<Axis> quick_line_axis(const Reduction& reduction) {
  const auto axis = line_axis(reduction);
  const Input& data = reduction.data;
  if (data.is_column_major()) return axis;
  if (axis == Axis::down_columns) return data.columns() > most_line_columns ? std::nullopt : axis;
  const Index chunk_rows = std::min(data.sources().front()->hints().chunk_rows, data.rows());
  const bool has_large_layers =
      has_deep_chunks(data) && chunk_rows * data.columns() * size_of(data.type()) > most_layer_bytes;
  return has_large_layers && reduction.line_length() > short_cell_values ? std::nullopt : axis;
}

void write_moments(Executor& executor, Journal& journal, const Reduction& reduction, const std::vector<Stat>& stats,
                   const std::vector<Target>& targets) {
  auto axis = quick_line_axis(reduction);
  if (journal.has_resumed()) axis = journal.model == by_cells ? std::nullopt : line_axis(reduction);
  const auto matrix = axis == Axis::along_rows ? as_matrix(reduction.data, reduction.is_reduced) : nullptr;
  const Input& input = matrix ? *matrix : reduction.data;
  // The ranks' shards are counted in the rows of what is read.
  const Input* followed = executor.sharded_input();
  if (!input.shard_bounds().empty()) executor.follow_shards_of(&input);
  if (axis) {
    write_line_statistics(executor, journal, input, *axis, stats, targets);
  } else {
    journal.model = by_cells;
    Moments moments(executor, reduction, stats, targets);
    walk(executor, journal, reduction, moments);
  }
  executor.follow_shards_of(followed);
}

}  // namespace shardrun
