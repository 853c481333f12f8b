#include "engine/pass.hpp"

#include "core/bytes.hpp"

namespace shardrun {
namespace {

// A scan on several ranks first totals a phase, and cannot checkpoint while it does. So each rank's part of the phase
// is limited to this, or to half of its memory if that is more. The second read then often finds the page cache.
constexpr Index least_prefix_phase_bytes = Index{1} << 30;

// Keeps the steps below `limit`, and returns the others.
std::vector<Range> cut_steps(std::vector<Range>& steps, Index limit) {
  std::vector<Range> below;
  std::vector<Range> beyond;
  for (const Range range : steps) {
    append_range(below, range.overlap({0, limit}));
    append_range(beyond, range.overlap({limit, no_index}));
  }
  steps = std::move(below);
  return beyond;
}

// Leaves the lines below `line` in the front work range, and puts the others behind it.
void cut_lines(Backlog& backlog, Index line) {
  WorkRange& first = backlog.front();
  if (line >= first.lines.end) return;
  const std::size_t kept_bytes = first.state.size() / first.lines.size() * (line - first.lines.begin);
  WorkRange second{{line, first.lines.end}, first.steps, first.state.substr(kept_bytes)};
  first.lines.end = line;
  first.state.resize(kept_bytes);
  backlog.insert(backlog.begin() + 1, std::move(second));
}

}  // namespace

bool PauseVote::is_wanted(const Executor& executor, const Journal& journal) {
  return executor.world().stop_requested() || journal.is_due();
}

PauseVote PauseVote::take(const Executor& executor, const Journal& journal, bool is_finished) {
  const Timed timed(executor.seconds().combine);
  std::array<std::int64_t, 3> votes{is_finished ? 0 : 1, executor.world().stop_requested() ? 1 : 0,
                                    journal.is_due() ? 1 : 0};
  executor.world().combine(votes, Combine::sum);
  return {votes[0] == 0, votes[1] > 0, votes[2] > 0};
}

void PauseVote::act(const Executor& executor, Journal& journal) const {
  if (stops) throw executor.world().stopped();
  if (saves) journal.save();
}

Pass::Pass(Executor& executor, Journal& journal, Shape shape, Axis axis, const Demands& demands, Carries carries)
    : executor_(executor),
      journal_(journal),
      shape_(std::move(shape)),
      axis_(axis),
      demands_(demands),
      carries_(carries),
      backlog_(journal.next_pass(Plan::whole(shape_, axis))),
      stage_(executor.progress(), "", bytes_of(Plan::whole(shape_, axis)),
             bytes_of(Plan::whole(shape_, axis)) - bytes_left()) {
  const Input* sharded = executor.sharded_input();
  if (sharded == nullptr || demands.alignment == 1 || axis == Axis::along_rows || axis == Axis::down_slabs) return;
  const Index steps_a_row = axis == Axis::all ? std::max<Index>(columns_of(shape_), 1) : 1;
  sharded->borrow_rows(ceil_div(demands.alignment - 1, steps_a_row));
}

double Pass::bytes_of(const WorkRange& work) const {
  return static_cast<double>(work.lines.size() * size_of(work.steps)) * static_cast<double>(demands_.input_bytes);
}

double Pass::bytes_left() const {
  double bytes = 0;
  for (const WorkRange& work : backlog_) bytes += bytes_of(work);
  return bytes;
}

// Brings the first work range that starts before the horizon to the front, plans it, and puts the steps
// that lie beyond this phase in later_.
bool Pass::take_work_range() {
  const Index rows = journal_.horizon().row;
  const bool limits_lines = axis_ == Axis::along_rows;
  Index step_limit = no_index;
  if (rows < rows_of(shape_) && !limits_lines)
    step_limit = rows * (axis_ == Axis::all ? columns_of(shape_) : 1) / demands_.alignment * demands_.alignment;

  const auto found = std::ranges::find_if(backlog_, [&](const WorkRange& work) {
    return limits_lines ? work.lines.begin < rows : work.steps.front().begin < step_limit;
  });
  if (found == backlog_.end()) return false;
  std::rotate(backlog_.begin(), found, found + 1);
  if (limits_lines) cut_lines(backlog_, rows);

  const World& world = executor_.world();
  std::optional<Range> own_rows;
  if (executor_.sharded_input() != nullptr)
    own_rows = executor_.my_rows(axis_ == Axis::down_slabs ? shape_[0] * shape_[1] : rows_of(shape_));
  const auto plan = [&](const WorkRange& work) {
    return Plan(shape_, axis_, demands_, executor_.budget(), world.rank(), world.size(), work, own_rows);
  };
  WorkRange phase{backlog_.front().lines, backlog_.front().steps};
  if (carries_ == Carries::prefixes && world.size() > 1 && !own_rows && plan(phase).ranks_share_lines()) {
    const Index rank_bytes = std::max(least_prefix_phase_bytes, executor_.budget().host_bytes / 2);
    const Index steps =
        std::min(rank_bytes / demands_.input_bytes / plan(phase).lines().size(), max_elements / world.size());
    step_limit =
        std::min(step_limit, phase.steps.front().begin + round_up(steps * world.size() + 1, demands_.alignment));
  }
  later_ = step_limit < phase.steps.back().end ? cut_steps(phase.steps, step_limit) : std::vector<Range>{};
  phase.lines = plan_.emplace(plan(phase)).lines();
  cut_lines(backlog_, phase.lines.end);
  round_bytes_ = bytes_of(phase) / static_cast<double>(std::max<Index>(plan_->rounds(), 1));
  return true;
}

bool Pass::next_phase() {
  const auto between = PauseVote::take(executor_, journal_, true);
  backlog_.erase(backlog_.begin(), backlog_.begin() + std::exchange(owned_, 0));
  if (backlog_.empty()) return false;
  between.act(executor_, journal_);
  if (!take_work_range()) return false;
  journal_.horizon().before_work();
  owned_ = 1;
  return true;
}

// Replaces the phase's work ranges by what the ranks have left of it.
void Pass::note_rest(Index done, const Snapshot& snapshot) {
  World& world = executor_.world();
  WorkRange mine = plan_->rest(done);
  if (snapshot && plan_->ranks_share_lines()) mine.state = snapshot();
  if (world.rank() + 1 == world.size()) {
    for (const Range range : later_) append_range(mine.steps, range);
  }

  const bool are_one = plan_->ranks_share_lines() && carries_ != Carries::prefixes;
  Backlog rest;
  for (std::string& bytes : world.gather_texts(to_bytes(mine))) {
    auto theirs = from_bytes<WorkRange>(std::move(bytes));
    if (rest.empty() || !are_one) {
      rest.push_back(std::move(theirs));
    } else {
      for (const Range range : theirs.steps) append_range(rest.front().steps, range);
    }
  }
  std::erase_if(rest, [](const WorkRange& work) { return work.lines.size() == 0 || work.steps.empty(); });
  backlog_.erase(backlog_.begin(), backlog_.begin() + std::exchange(owned_, std::ssize(rest)));
  backlog_.insert(backlog_.begin(), rest.begin(), rest.end());
}

void Pass::run(const std::function<Index(Index)>& advance, const Snapshot& snapshot) {
  const Index rounds = plan_->rounds();
  for (Index done = 0;;) {
    // At least one advance comes between checkpoints, however often they are due.
    while (done < rounds) {
      done = advance(done);
      if (PauseVote::is_wanted(executor_, journal_)) break;
    }
    const auto result = PauseVote::take(executor_, journal_, done == rounds);
    if (result.is_finished) break;
    note_rest(done, snapshot);
    result.act(executor_, journal_);
  }
  if (ends_lines()) return;
  note_rest(rounds, snapshot);
  owned_ = 0;
}

void Pass::for_each(Index tasks_a_round, const Executor::LoopBody& task, const Snapshot& snapshot) {
  const Executor::LoopBody counted = [&](Worker& worker, Index number) {
    task(worker, number);
    stage_.add(round_bytes_ / static_cast<double>(tasks_a_round));
  };
  const auto advance = [&](Index done) {
    const Range tasks{done * tasks_a_round, plan_->rounds() * tasks_a_round};
    const Index reached =
        executor_.for_each_until(tasks, counted, [&] { return PauseVote::is_wanted(executor_, journal_); });
    executor_.for_each_until({reached, round_up(reached, tasks_a_round)}, counted, [] { return false; });
    return ceil_div(reached, tasks_a_round);
  };
  run(advance, snapshot);
}

void Pass::for_each_tile(const TileTask& task, const Snapshot& snapshot) {
  for_each(
      plan_->tiles_a_round(), [&](Worker& worker, Index number) { task(worker, plan_->tile(number), number); },
      snapshot);
}

void Pass::for_each_round(const Executor::LoopBody& task) { for_each(1, task, {}); }

void Pass::for_all_tiles(const TileTask& task) {
  while (next_phase()) for_each_tile(task);
}

}  // namespace shardrun
