#include "engine/summing.hpp"

namespace shardrun {
namespace {

// Both are on the host, and have one line.
void copy_line(const Summaries& to, const Summaries& from) {
  *to.missing = *from.missing;
  if (to.needs.sum) *to.sums = *from.sums;
  if (to.needs.squares) *to.squares = *from.squares;
  std::copy_n(from.keys, 2, to.keys);
  std::copy_n(from.located_keys, 2, to.located_keys);
  std::copy_n(from.positions, 2, to.positions);
}

}  // namespace

RunningSummaries::RunningSummaries(Worker& worker, Index lines, Needs needs)
    : backend_(worker.backend()),
      state_(Summaries::over(worker.scratch(0, lines * Summaries::bytes_per_line(needs)), lines, needs)) {
  backend_.clear(state_);
}

void RunningSummaries::add(const View& tile, Lines shape, Index first_step, Index first_line) {
  steps_since_carries_ += shape.length;
  if (steps_since_carries_ > additions_between_carries) {
    backend_.move_carries(state_);
    steps_since_carries_ = shape.length;
  }
  backend_.accumulate(tile, shape, first_step, state_.slice(first_line, shape.count()));
}

SharedSummaries::SharedSummaries(Executor& executor, Index lines, Needs needs)
    : executor_(executor), lines_(lines), needs_(needs), by_worker_(executor.workers().size()) {}

RunningSummaries& SharedSummaries::of(Worker& worker) {
  auto& running = by_worker_[worker.number()];
  return running ? *running : running.emplace(worker, lines_, needs_);
}

Summaries SharedSummaries::combine() {
  Backend& backend = executor_.lead().backend();
  const Summaries total = of(executor_.lead()).state();
  if (executor_.on_gpu() && by_worker_.size() == 1 && executor_.world().size() == 1) return total;
  backend.move_carries(total);
  const Range lines{0, lines_};
  const Index step = executor_.on_gpu() ? std::max<Index>(lines_, 1) : 64;
  executor_.for_all(lines.pieces(step), [&](Worker& worker, Index number) {
    const Range some = lines.piece(number, step);
    for (const auto& running : std::span(by_worker_).subspan(1)) {
      if (running)
        worker.backend().merge(total.slice(some.begin, some.size()), running->state().slice(some.begin, some.size()));
    }
  });
  for (auto& running : std::span(by_worker_).subspan(1)) running.reset();
  combine_ranks(executor_, total);
  return total;
}

void combine_ranks(Executor& executor, const Summaries& state) {
  executor.combine(state.missing, state.missing, state.added_words(), Combine::sum);
  if (state.needs.extremes) executor.combine(state.keys, state.keys, 2 * state.lines, Combine::min);
  if (state.needs.positions) {
    executor.lead().backend().drop_stale_positions(state);
    executor.combine(state.positions, state.positions, 2 * state.lines, Combine::min);
  }
}

std::string save_total(Executor& executor, const Summaries& total) {
  Backend& backend = executor.lead().backend();
  if (!executor.world().is_root()) {
    backend.clear(total);
    return {};
  }
  const Index line_bytes = Summaries::bytes_per_line(total.needs);
  const Buffer on_host = Buffer::host(total.lines * line_bytes);
  backend.move_carries(total);
  backend.copy(on_host.data(), total.missing, on_host.bytes());
  backend.wait();
  std::string saved(on_host.bytes(), '\0');
  for (Index line = 0; line < total.lines; ++line) {
    copy_line(Summaries::over(&saved[line * line_bytes], 1, total.needs),
              Summaries::over(on_host.data(), total.lines, total.needs).slice(line, 1));
  }
  return saved;
}

void restore_total(Executor& executor, const Summaries& state, const std::string& saved) {
  if (saved.empty() || !executor.world().is_root()) return;
  const Index line_bytes = Summaries::bytes_per_line(state.needs);
  const Buffer on_host = Buffer::host(state.lines * line_bytes);
  for (Index line = 0; line < state.lines; ++line) {
    copy_line(Summaries::over(on_host.data(), state.lines, state.needs).slice(line, 1),
              Summaries::over(const_cast<char*>(&saved[line * line_bytes]), 1, state.needs));
  }
  executor.lead().backend().copy(state.missing, on_host.data(), on_host.bytes());
  executor.lead().backend().wait();
}

}  // namespace shardrun
