#include "run/summing.hpp"

namespace shardrun {

RunningSummaries::RunningSummaries(Worker& worker, Index lines, Needs needs)
    : backend_(worker.backend()),
      state_(Summaries::over(worker.scratch(0, lines * Summaries::bytes_per_line(needs)), lines, needs)) {
  backend_.clear(state_);
}

void RunningSummaries::add(const View& tile, Lines shape, Index first_step) {
  steps_since_carries_ += shape.length;
  if (steps_since_carries_ > additions_between_carries) {
    backend_.move_carries(state_);
    steps_since_carries_ = shape.length;
  }
  backend_.accumulate(tile, shape, first_step, state_);
}

SharedSummaries::SharedSummaries(Team& team, Index lines, Needs needs)
    : team_(team), lines_(lines), needs_(needs), by_worker_(team.workers().size()) {}

RunningSummaries& SharedSummaries::of(Worker& worker) {
  auto& running = by_worker_[worker.number()];
  return running ? *running : running.emplace(worker, lines_, needs_);
}

Summaries SharedSummaries::combine() {
  Backend& backend = team_.lead().backend();
  const Summaries total = of(team_.lead()).state();
  backend.move_carries(total);
  for (const auto& running : std::span(by_worker_).subspan(1)) {
    if (running) backend.merge(total, running->state());
  }
  combine_ranks(team_, total);
  return total;
}

void combine_ranks(Team& team, const Summaries& state) {
  team.combine(state.missing, state.missing, state.added_words(), Combine::sum);
  if (state.needs.extremes) team.combine(state.keys, state.keys, 2 * state.lines, Combine::min);
  if (state.needs.positions) {
    team.lead().backend().drop_stale_positions(state);
    team.combine(state.positions, state.positions, 2 * state.lines, Combine::min);
  }
}

}  // namespace shardrun
