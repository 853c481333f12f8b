// How far a step has come, in terms that hold on any ranks and either device; and the checkpoints that keep it.
#pragma once

#include <deque>

#include "engine/plan.hpp"
#include "engine/results.hpp"
#include "storage/checkpoint_file.hpp"

namespace shardrun {

// What a pass has yet to do. Every rank has the same.
using Backlog = std::deque<WorkRange>;

// While the steps of a job share a read, passes stop at the end of the rows that are loaded.
struct Horizon {
  Index row = no_index;
  std::function<void()> before_work = [] {};  // called before each phase of work on earlier rows
};

class Journal {
 public:
  // Has no checkpoint, so the work can be continued only while this lives.
  Journal() = default;
  // `recipe` stands for the inputs and for the options that shape the result.
  Journal(World& world, Results& results, const std::filesystem::path& path, std::string recipe, double interval);

  // Whether the file is a checkpoint of that recipe.
  static bool holds(const std::filesystem::path& path, const std::string& recipe);

  // Takes up the checkpoint, or sets it aside and says why. A collective call, once the output is claimed.
  // True if the output, too, continues; otherwise it has yet to be laid out.
  bool resume();
  bool has_resumed() const { return has_resumed_; }

  // The operation is about to run again from its first pass.
  void rewind(Horizon horizon);
  const Horizon& horizon() const { return horizon_; }
  // The backlog of the operation's next pass, which is `whole` unless it has begun before.
  Backlog& next_pass(WorkRange whole);

  // The state of work that is not a pass, such as a k-means fit. Only the root's is saved.
  std::string model;

  // Throws if an input has changed. The root calls it alone, before it saves a model.
  std::function<void()> check_inputs = [] {};

  bool has_checkpoints() const { return file_.has_value(); }
  // Whether it is time for a periodic checkpoint.
  bool is_due() const { return file_ && now() >= due_; }
  // A collective call. If the checkpoint cannot be written, the work goes on.
  void save();
  // The same by the root alone, where there is only a model.
  void save_model();
  // A collective call. Returns the checkpoint's name.
  std::string save_to_stop();
  void discard() const;

 private:
  struct Saved;

  std::string load() const;
  bool continue_results(SavedResults saved);
  void set_aside(const std::string& why) const;
  void write(const SavedResults& results);
  void try_to_write(const SavedResults& results);

  World* world_ = nullptr;
  Results* results_ = nullptr;
  std::optional<CheckpointFile> file_;
  std::string recipe_;
  double interval_ = 0;
  double due_ = 0;
  bool has_resumed_ = false;
  bool has_warned_ = false;
  Horizon horizon_;
  std::deque<Backlog> passes_;
  std::size_t next_pass_ = 0;
};

}  // namespace shardrun
