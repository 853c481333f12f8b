// One streaming pass over the lines of an array, which can pause for a checkpoint and continue on other ranks.
//
// It works through its backlog in phases, each of which is one Plan. The ranks share a phase out, and meet only when it
// ends or when they pause.
#pragma once

#include "engine/executor.hpp"
#include "engine/journal.hpp"

namespace shardrun {

// What the earlier steps of a line leave for the later ones.
enum class Carries : std::uint8_t {
  nothing,
  totals,    // one state for all ranks, to which steps are added in any order
  prefixes,  // a state for each rank, which belongs to the step that it has reached
};

// What the ranks decide together whenever they pause.
struct PauseVote {
  bool is_finished;
  bool stops;
  bool saves;

  // Whether this rank should pause soon. Any thread may ask.
  static bool is_wanted(const Executor& executor, const Journal& journal);
  // These two are collective calls. `is_finished` is of this rank's work.
  static PauseVote take(const Executor& executor, const Journal& journal, bool is_finished);
  void act(const Executor& executor, Journal& journal) const;
};

class Pass {
 public:
  using TileTask = std::function<void(Worker&, const Tile&, Index task)>;
  // Serialises this rank's state of the phase's lines, line by line. For totals, only the root's is used. A collective
  // call.
  using Snapshot = std::function<std::string()>;

  Pass(Executor& executor, Journal& journal, Shape shape, Axis axis, const Demands& demands,
       Carries carries = Carries::nothing);

  // Runs `task` on every tile, for a pass that carries nothing.
  void for_all_tiles(const TileTask& task);

  // Ends a phase and begins the next, if there is one. This and the loops are collective calls.
  bool next_phase();
  const Plan& plan() const { return *plan_; }
  // What the phase starts from, as a Snapshot gave it. Empty at the start of the lines.
  const std::string& state() const { return backlog_.front().state; }
  // Whether the lines have no steps beyond this phase.
  bool ends_lines() const { return later_.empty(); }

  // A phase takes one of these loops.
  void for_each_tile(const TileTask& task, const Snapshot& snapshot = {});
  // The workers take whole rounds of the plan.
  void for_each_round(const Executor::LoopBody& task);

 private:
  bool take_work_range();
  void for_each(Index tasks_a_round, const Executor::LoopBody& task, const Snapshot& snapshot);
  void run(const std::function<Index(Index done)>& advance, const Snapshot& snapshot);
  void note_rest(Index done, const Snapshot& snapshot);
  double bytes_of(const WorkRange& work) const;
  double bytes_left() const;

  Executor& executor_;
  Journal& journal_;
  Shape shape_;
  Axis axis_;
  Demands demands_;
  Carries carries_;
  // A checkpoint may save it at any pause, so the current phase's work stays at the front until every rank has done it.
  Backlog& backlog_;
  Index owned_ = 0;           // how many work ranges at the front belong to the current phase
  std::vector<Range> later_;  // the steps of the phase's lines that are left for later phases
  std::optional<Plan> plan_;
  double round_bytes_ = 0;
  Progress::Stage stage_;
};

}  // namespace shardrun
