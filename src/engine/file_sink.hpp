// An HDF5 file as a sink. It grows as a hidden draft, which a checkpoint can continue, and gets its name when it is
// whole.
#pragma once

#include <deque>

#include "engine/draft.hpp"
#include "engine/sink.hpp"
#include "storage/write_combiner.hpp"

namespace shardrun {

// What a checkpoint keeps of a file that is partly written.
struct SavedFile {
  std::vector<Index> offsets;  // of the data sets' values
  SavedDraft draft;
};

class FileSink final : public Sink {
 public:
  // With an empty path, nothing is written.
  FileSink(World& world, std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  Draft& draft() { return draft_; }

  // Refuses an output that would replace this input, or lie inside it.
  void protect(const std::string& file, bool is_folder) const;

  // The draft must have been claimed.
  void declare(std::span<const Target> targets, const std::vector<Index>& shard_bounds) override;
  void write(const Target& target, const Region& region, const std::byte* values) override;
  void start_verifying() override;
  void commit(Attributes attributes, const std::function<void()>& drop_checkpoint) override;

  // Makes what is written so far safe from a crash. A collective call.
  SavedFile save();
  // In place of declare(). False unless the claimed draft holds what was saved. A collective call.
  bool continue_from(SavedFile saved, std::vector<DatasetSpec> datasets);
  // Replaces the data sets that continue_from() was given, whose shapes may have been guesses.
  void settle_resumed(const std::vector<DatasetSpec>& datasets) {
    if (!resumed_.empty()) resumed_ = datasets;
  }

 private:
  void use_offsets(std::vector<Index> offsets);
  void flush_combiners();

  std::filesystem::path path_;
  bool looks_for_clashes_;  // only the root does, since the other hosts would remember that names were absent
  bool may_clash_ = false;
  bool verifying_ = false;
  Draft draft_;
  std::vector<DatasetSpec> resumed_;  // the data sets, if an earlier run laid them out
  std::vector<Index> offsets_;
  std::deque<WriteCombiner> combiners_;  // one a target, so that threads seldom meet in one
};

}  // namespace shardrun
