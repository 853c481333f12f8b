// The data sets that a command produces. Each rank writes only its own ranges.
#pragma once

#include <deque>

#include "array/input.hpp"
#include "engine/draft.hpp"
#include "engine/stopwatch.hpp"
#include "storage/write_combiner.hpp"

namespace shardrun {

class Results;

struct Target {
  DatasetSpec spec;
  bool by_column = false;  // its values belong to the input's columns, not its rows
  bool written = true;     // it is in the file; such targets come first
  bool printed = false;    // its values are also kept in memory, for collect()
  // Set by declare().
  Results* results = nullptr;
  std::size_t number = 0;

  // Declares the usual _FillValue if values may be missing.
  static Target of(std::string name, Type type, Shape shape, bool may_be_missing = false);

  // " at row 3", or nothing for a scalar.
  std::string describe(Index element) const;
};

// What a checkpoint keeps of results that are partly written.
struct SavedResults {
  std::vector<Index> offsets;
  std::vector<std::vector<std::int64_t>> printed;
  SavedDraft draft;
};

class Results {
 public:
  // With an empty path, nothing is written.
  Results(World& world, Seconds& seconds, std::filesystem::path path);

  // Refuses an output that would replace this input.
  void protect(const std::string& file, bool is_folder = false) const;
  // Records an input for the file's attributes.
  void note_input(const std::string& file, Index rows);
  // Throws if an input has changed. It is called, on every rank, before anything is saved, verified or published.
  std::function<void()> check_inputs = [] {};

  // Makes sure of the output's name. A collective call, after the inputs are noted and before the work.
  void claim(bool may_replace, Index threads) { draft_.claim(may_replace, threads); }

  // Replaces any earlier targets, and touches no file.
  std::vector<Target> declare(std::vector<Target> targets);
  // Those of the targets that are written.
  const std::vector<DatasetSpec>& datasets() const { return datasets_; }
  // Makes room for them in the claimed file. A collective call.
  void lay_out();

  // Makes what is written so far safe from a crash. A collective call.
  SavedResults save();
  // In place of lay_out(). False unless the claimed file holds what was saved. A collective call.
  bool continue_from(SavedResults saved);
  // Whether a run that fails leaves the draft for a checkpoint.
  void keep_draft(bool keeps) { draft_.keep(keeps); }
  // After the last save() of a run that stops. A collective call.
  void close_for_resume() { draft_.close_for_resume(); }

  // Threads may write at once.
  void write(const Target& target, const Region& region, const void* values);

  // The values of a printed target, from all ranks. A collective call.
  std::vector<std::int64_t> collect(const Target& target);

  // From here on the command runs again, and write() fails if a bit differs from the first run's.
  void start_verifying();
  bool is_verifying() const { return verifying_; }

  // Where large temporary data belongs.
  std::filesystem::path folder() const { return folder_of(path_); }

  // Adds the attributes, and gives the file its name once every rank has synced. A collective call.
  // `drop_checkpoint` runs as late as it can.
  void publish(Attributes attributes, const std::function<void()>& drop_checkpoint);

 private:
  void flush_combiners();
  void compare(const Target& target, Range run, const std::byte* values) const;

  World& world_;
  Seconds& seconds_;
  std::filesystem::path path_;
  bool may_clash_ = false;
  bool verifying_ = false;
  Draft draft_;
  std::deque<WriteCombiner> combiners_;  // one a target, so that threads seldom meet in one
  std::vector<DatasetSpec> datasets_;
  std::vector<Index> offsets_;                      // of the targets in the file
  std::vector<std::vector<std::int64_t>> printed_;  // their values, as far as this rank has found them
  std::vector<std::string> input_files_;
  std::vector<Index> input_rows_;
};

}  // namespace shardrun
