// Prepares every step of a job without running it. A step that reads an output which is yet to be written opens a
// stand-in: an empty file with the same data sets.
#pragma once

#include "job/ownership.hpp"
#include "ops/common/task.hpp"

namespace shardrun::job {

struct CheckedInput {
  std::string name;
  std::string key;
  Shape shape;
  Type type;
};

// What the check found out about one step.
struct Checked {
  // False while the step reads an output whose shape is known only after its step has run, as with import.
  bool is_known = false;
  Found found = Found::nothing;
  std::vector<CheckedInput> inputs;
  std::set<std::string> reads;  // those files that are outputs of the job, by their canonical paths
  std::string writes;
  std::vector<DatasetSpec> datasets;
  Workload workload;
  bool can_share_a_read = false;
  bool has_checkpoint = false;

  bool will_read(const std::string& key) const {
    return found != Found::up_to_date && std::ranges::count(inputs, key, &CheckedInput::key) > 0;
  }
  double output_bytes() const;
};

// "FILE:LINE: message"
std::string locate(const Job& job, const Problem& problem);

class Checker {
 public:
  // Checks every step. Throws one error that lists every problem. A collective call.
  Checker(const Job& job, Machine& machine);
  ~Checker();

  // One entry a step.
  std::vector<Checked>& checked() { return checked_; }

  const std::vector<bool>& is_done() const { return is_done_; }
  // From now on the step's output is read itself, and not its stand-in.
  void note_done(std::size_t number);
  // Checks the step whose turn has come, and the later ones that waited for a shape which is known by now.
  void check_again(std::size_t number);

 private:
  class TemporaryFolder;

  // Why a step could not be checked yet.
  struct Wait {
    std::size_t for_step = 0;
    std::size_t tries = 0;
  };

  void note_output(std::size_t number);
  void check_step(std::size_t number);
  void check_each_input(const JobStep& entry);
  void check_output(const Step& step, const Checked& checked) const;
  void prepare(Task& task, Checked& checked) const;
  bool can_share_a_read(const Task& task) const;
  void require_earlier(std::size_t writer) const;
  std::optional<std::string> error_of(const std::function<void()>& part);
  Awaited awaited();
  std::string stand_in(const std::string& file, const std::string& dataset);
  void conclude();

  const Job& job_;
  Machine& machine_;
  World& world_;
  std::vector<Checked> checked_;
  std::vector<Wait> waits_;
  std::vector<bool> is_done_;
  std::vector<Problem> problems_;
  std::map<std::string, std::size_t> writers_;       // of the outputs, by plain_path()
  std::map<std::string, std::size_t> true_writers_;  // the same with links followed
  std::set<std::string> unwritten_;                  // the keys of writers_ that are yet to be written
  std::size_t at_ = 0;
  bool reads_a_guess_ = false;  // the step reads a data set whose shape is a guess, so a mismatch is not reported yet
  std::unique_ptr<TemporaryFolder> folder_;
};

}  // namespace shardrun::job
