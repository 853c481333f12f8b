// The file in which an output grows, as all ranks share it.
//
// A run writes only to a file that it made, or that an earlier run closed on every rank. Any other leftover may still
// be open on a rank that outlived its run, so it is copied. While it grows, the file ends in two words. The token tells
// each rank that it has opened this run's draft, and the mark ties the draft to its checkpoints.
#pragma once

#include <optional>

#include "comm/world.hpp"
#include "formats/hdf5/layout.hpp"
#include "storage/block_checksums.hpp"
#include "storage/page_guard.hpp"
#include "storage/pending_file.hpp"

namespace shardrun {

// What a checkpoint says about its draft.
struct SavedDraft {
  Index bytes = 0;  // without the two words
  std::uint64_t mark = 0;
  std::vector<BlockChecksum> checksums;
  bool has_unchecked_values = false;  // from before a version 1 checkpoint, which has no checksums
};

// Calls are collective, unless they say otherwise.
class Draft {
 public:
  // With an empty path there is no file.
  Draft(World& world, std::filesystem::path path) : world_(world), path_(std::move(path)) {}

  // `threads` may be used to read the file back.
  void claim(bool may_replace, Index threads);
  // Starts the file anew, and returns where each data set's values go.
  std::vector<Index> lay_out(const std::vector<DatasetSpec>& datasets);
  // In place of lay_out(). False if the leftover draft is missing, or does not hold what was saved.
  bool resume(const SavedDraft& saved);

  // Not collective. Threads may call these at once.
  bool is_open() const { return file_ != nullptr; }
  void write(const std::byte* from, Index bytes, Index offset);
  // Records the checksum of a block of the file, which must hold `bytes` by the next sync.
  void record_checksum(const Region& block, const std::byte* bytes);
  void read(std::byte* to, Index bytes, Index offset) const { file_->read(to, bytes, offset); }

  void sync();
  // Syncs, and lets each rank read what the others wrote.
  void start_reading();
  // Syncs. Only the root's result is whole.
  SavedDraft save();
  // Whether a run that fails leaves the file for a checkpoint. Not collective.
  void keep(bool keeps);
  // Ends the writing of a run that stops, so that the next can continue in the same file.
  void close_for_resume();
  // `resumed` are the data sets, if an earlier run laid them out. `drop_checkpoint` runs on the root, as late as it
  // can.
  void publish(const std::vector<DatasetSpec>& resumed, const Attributes& attributes,
               const std::function<void()>& drop_checkpoint);

 private:
  bool spans_hosts() const { return std::ssize(world_.neighbours()) < world_.size(); }
  void use(const File& file);
  void close();
  void write_token(std::uint64_t token);
  void flush();
  File find(const std::filesystem::path& path, int flags, std::uint64_t word, Index offset) const;
  void join(const std::filesystem::path& path, std::uint64_t token);
  void checksum_header(const std::vector<DatasetSpec>& datasets, const std::vector<Index>& offsets);
  void checksum_deferred_blocks();
  bool check_blocks(const SavedDraft& saved, const File& source, bool copies);

  World& world_;
  std::filesystem::path path_;
  std::optional<PendingFile> pending_;  // on the root
  File joined_;                         // on the others
  const File* file_ = nullptr;
  std::optional<PageGuard> guard_;
  Index threads_ = 1;
  Index bytes_ = 0;
  std::uint64_t mark_ = 0;
  bool has_unchecked_values_ = false;
  BlockChecksums checksums_;  // of this rank's writes; the root's also of the header and of earlier runs
  double defers_until_ = 0;   // by now()
  BlockChecksums deferred_;   // blocks that are written, but whose checksums are not known yet
};

}  // namespace shardrun
