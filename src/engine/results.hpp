// The data sets that an operation produces, on their way to a sink.
#pragma once

#include "array/input.hpp"
#include "engine/file_sink.hpp"
#include "engine/stopwatch.hpp"

namespace shardrun {

// What a checkpoint keeps of results that are partly written.
struct SavedResults {
  SavedFile file;
  std::vector<std::vector<std::int64_t>> printed;
};

class Results {
 public:
  // They go to `sink` or, if that is null, to the file at `path`. With neither, only printed targets are kept.
  Results(World& world, Seconds& seconds, std::filesystem::path path, Sink* sink = nullptr)
      : world_(world), seconds_(seconds), file_(world, std::move(path)), sink_(sink != nullptr ? *sink : file_) {}

  // Whether the values go anywhere.
  bool are_kept() const { return &sink_ != &file_ || !file_.path().empty(); }
  // Where large temporary data belongs.
  std::filesystem::path folder() const { return folder_of(file_.path()); }

  // Refuses an output that would replace this input.
  void protect(const std::string& file, bool is_folder = false) const { file_.protect(file, is_folder); }
  // Records an input for the file's attributes.
  void note_input(const std::string& file, Index rows);
  // Each rank's first row of the input, and the end, if the ranks hold rows of their own.
  std::vector<Index> shard_bounds;
  // Throws if an input has changed. It is called, on every rank, before anything is saved, verified or published.
  std::function<void()> check_inputs = [] {};

  // Makes sure of the output's name. A collective call, after the inputs are noted and before the work.
  void claim(bool may_replace, Index threads) { file_.draft().claim(may_replace, threads); }

  // Replaces any earlier targets. It leaves the sink alone, and the printed values that a checkpoint has brought.
  std::vector<Target> declare(std::vector<Target> targets);
  // Those of the targets that go to the sink.
  const std::vector<DatasetSpec>& datasets() const { return datasets_; }
  // Makes room for them there. A collective call.
  void lay_out();

  // Threads may write at once.
  void write(const Target& target, const Region& region, const void* values);
  // The same from a GPU's memory. If it returns false, the values must come through the host instead.
  bool write_from_gpu(const Target& target, const Region& region, const void* values, Backend& backend);
  // As Sink::place_of().
  std::byte* place_of(const Target& target, const Region& region, bool on_gpu) {
    return region.size() > 0 && target.written && !target.printed ? sink_.place_of(target, region, on_gpu) : nullptr;
  }

  // The values of a printed target, from all ranks. A collective call.
  std::vector<std::int64_t> collect(const Target& target);

  // From here on the operation runs again, and it fails if a bit differs from the first run's.
  void start_verifying();
  bool is_verifying() const { return verifying_; }

  // Commits the sink. A collective call. `drop_checkpoint` runs as late as it can.
  void publish(Attributes attributes, const std::function<void()>& drop_checkpoint);

  // Only a file has checkpoints. All but keep_draft() are collective calls.
  SavedResults save();
  // In place of lay_out(). False unless the claimed file holds what was saved.
  bool continue_from(SavedResults saved);
  // Whether a run that fails leaves the draft for a checkpoint.
  void keep_draft(bool keeps) { file_.draft().keep(keeps); }
  // After the last save() of a run that stops.
  void close_for_resume() { file_.draft().close_for_resume(); }

 private:
  World& world_;
  Seconds& seconds_;
  FileSink file_;
  Sink& sink_;
  bool verifying_ = false;
  std::vector<Target> written_;
  std::vector<DatasetSpec> datasets_;
  std::vector<std::vector<std::int64_t>> printed_;  // the targets' values, as far as this rank has found them
  std::vector<std::string> input_files_;
  std::vector<Index> input_rows_;
};

}  // namespace shardrun
