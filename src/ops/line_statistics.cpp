#include "ops/line_statistics.hpp"

#include "run/summing.hpp"

namespace shardrun {
namespace {

// Up to this length, a line is finished sooner than its shared state could be cleared and read.
constexpr Index short_line = 256;

}  // namespace

void write_line_statistics(Team& team, const Input& input, Axis axis, const std::vector<Stat>& stats,
                           const std::vector<Target>& targets) {
  const Type type = float_kernel_type(input.type());
  Needs needs{.extremes = input.missing().declared};
  for (const Stat stat : stats) needs.include(stat);
  const bool is_short = Plan::line_length(input.shape(), axis) <= short_line;
  // Short columns still need state if they are few, but then it is small.
  const Index line_bytes =
      16 * std::ssize(stats) + (is_short && axis == Axis::along_rows ? 0 : Summaries::bytes_per_line(needs));
  const Plan plan = team.plan(input.shape(), axis,
                              {size_of(input.type()), Worker::load_bytes(input, type), line_bytes, 1, short_line,
                               input.rows_per_tile(), input.rows_per_sweep_tile()});

  const auto outputs_for = [&](Worker& worker, Range lines) {
    StatOutputs outputs;
    for (std::size_t i = 0; i < stats.size(); ++i) outputs[stats[i]] = worker.output(targets[i], lines.size());
    return outputs;
  };
  const auto add = [&](Worker& worker, RunningSummaries& running, const Tile& tile) {
    running.add(worker.load(input, tile.region, type), tile.shape, tile.steps.begin);
  };
  const auto finish = [&](Worker& worker, const Summaries& state, Range lines) {
    worker.backend().finish(state, type, plan.length(), outputs_for(worker, lines));
    worker.store(targets, Region::flat(lines));
  };

  const auto finish_shared = [&](SharedSummaries& shared, Range lines) {
    const Summaries total = shared.combine();
    if (team.world().is_root()) finish(team.lead(), total, lines);
  };

  if (axis == Axis::all && !needs.positions && input.is_column_major()) {
    // The order of the values does not matter, so the tiles take the shape that reads best.
    const Plan by_rows =
        team.plan(input.shape(), Axis::along_rows,
                  {size_of(input.type()), Worker::load_bytes(input, type), 0, 1, 0, input.rows_per_tile()});
    SharedSummaries shared(team, 1, needs);
    team.for_each(by_rows.groups() * by_rows.tiles_per_group(), [&](Worker& worker, Index i) {
      const Region region = by_rows.tile(i / by_rows.tiles_per_group(), i % by_rows.tiles_per_group()).region;
      add(worker, shared.of(worker), {.region = region, .shape = {1, region.size(), 1}});
    });
    return finish_shared(shared, {0, 1});
  }

  // Workers take different tiles of one group, each into a state of its own.
  const auto share_group = [&](Index group) {
    SharedSummaries shared(team, plan.lines_of(group).size(), needs);
    team.for_each(plan.tiles_per_group(),
                  [&](Worker& worker, Index i) { add(worker, shared.of(worker), plan.tile(group, i)); });
    finish_shared(shared, plan.lines_of(group));
  };
  // Workers take different groups, into one state, and go down the rows together.
  const auto sweep = [&](Range groups) {
    Backend& lead = team.lead().backend();
    const Range lines = plan.lines_of(groups);
    const Buffer memory = lead.allocate(lines.size() * Summaries::bytes_per_line(needs));
    const auto state = Summaries::over(memory.data(), lines.size(), needs);
    const auto state_of = [&](Range some) { return state.slice(some.begin - lines.begin, some.size()); };
    lead.clear(state);
    for (Index number = 0, steps = 0; number < plan.tiles_per_group(); ++number) {
      team.for_each(groups.size(), [&](Worker& worker, Index i) {
        const Tile tile = plan.tile(groups.begin + i, number);
        worker.backend().accumulate(worker.load(input, tile.region, type), tile.shape, tile.steps.begin,
                                    state_of(tile.lines));
      });
      steps += plan.tile(0, number).steps.size();
      if (steps < additions_between_carries && number + 1 < plan.tiles_per_group()) continue;
      lead.move_carries(state);
      steps = 0;
    }
    combine_ranks(team, state);
    const Range mine = groups.share(team.world().rank(), team.world().size());
    team.for_each(mine.size(), [&](Worker& worker, Index i) {
      finish(worker, state_of(plan.lines_of(mine.begin + i)), plan.lines_of(mine.begin + i));
    });
  };

  if (plan.ranks_share_lines()) {
    for (Index i = 0; i < plan.sweeps(); ++i)
      plan.groups_of(i).size() == 1 ? share_group(plan.groups_of(i).begin) : sweep(plan.groups_of(i));
    return;
  }
  team.for_each(plan.groups(), [&](Worker& worker, Index group) {
    const Tile first = plan.tile(group, 0);
    if (is_short) {
      worker.backend().summarize(worker.load(input, first.region, type), first.shape, needs,
                                 outputs_for(worker, first.lines));
      return worker.store(targets, Region::flat(first.lines));
    }
    RunningSummaries running(worker, first.lines.size(), needs);
    for (Index i = 0; i < plan.tiles_per_group(); ++i) add(worker, running, plan.tile(group, i));
    finish(worker, running.state(), first.lines);
  });
}

}  // namespace shardrun
