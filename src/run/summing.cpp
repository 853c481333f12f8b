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
  team_.combine(total.missing, total.missing, total.added_words(), Combine::sum);
  if (needs_.extremes) team_.combine(total.keys, total.keys, 2 * lines_, Combine::min);
  if (needs_.positions) {
    backend.drop_stale_positions(total);
    team_.combine(total.positions, total.positions, 2 * lines_, Combine::min);
  }
  return total;
}

}  // namespace shardrun
