#include "engine/file_sink.hpp"

#include "formats/hdf5/format_version.hpp"

namespace shardrun {

FileSink::FileSink(World& world, std::filesystem::path path)
    : path_(std::move(path)), looks_for_clashes_(world.is_root() && !path_.empty()), draft_(world, path_) {
  if (!looks_for_clashes_) return;
  // Comparing is slow over thousands of inputs, and needless while the output does not exist.
  may_clash_ = is_taken(path_) || std::ranges::any_of(PendingFile::hidden_names_of(path_), is_taken);
}

void FileSink::protect(const std::string& file, bool is_folder) const {
  if (may_clash_ || (is_folder && looks_for_clashes_)) PendingFile::protect(path_, file);
}

void FileSink::use_offsets(std::vector<Index> offsets) {
  offsets_ = std::move(offsets);
  combiners_.clear();
  while (combiners_.size() < offsets_.size()) combiners_.emplace_back(std::bind_front(&Draft::write, &draft_));
}

void FileSink::declare(std::span<const Target> targets, const std::vector<Index>& /*shard_bounds*/) {
  std::vector<DatasetSpec> datasets(targets.size());
  std::ranges::transform(targets, datasets.begin(), &Target::spec);
  resumed_.clear();
  use_offsets(draft_.lay_out(datasets));
}

void FileSink::write(const Target& target, const Region& region, const std::byte* values) {
  if (!draft_.is_open()) return;
  const Index value_bytes = size_of(target.spec.type);
  if (verifying_) {
    return region.for_each_run([&](Range run, Index at) {
      std::vector<std::byte> first(run.size() * value_bytes);
      draft_.read(first.data(), std::ssize(first), offsets_[target.number] + run.begin * value_bytes);
      target.require_same(run, first.data(), values + at * value_bytes);
    });
  }
  const Region block{offsets_[target.number] + region.first * value_bytes, region.rows, region.columns * value_bytes,
                     region.stride * value_bytes};
  if (block.is_one_run()) {
    combiners_[target.number].write(values, block.size(), block.first);
  } else {
    block.for_each_run([&](Range run, Index at) { draft_.write(values + at, run.size(), run.begin); });
  }
  draft_.record_checksum(block, values);
}

void FileSink::flush_combiners() {
  for (WriteCombiner& combiner : combiners_) combiner.flush();
}

void FileSink::start_verifying() {
  // The ranks that compare a range may not be those that wrote it.
  flush_combiners();
  draft_.start_reading();
  verifying_ = true;
}

void FileSink::commit(Attributes attributes, const std::function<void()>& drop_checkpoint) {
  flush_combiners();
  attributes.emplace("format_version", format_version);
  draft_.publish(resumed_, attributes, drop_checkpoint);
}

SavedFile FileSink::save() {
  flush_combiners();
  return {.offsets = offsets_, .draft = draft_.save()};
}

bool FileSink::continue_from(SavedFile saved, std::vector<DatasetSpec> datasets) {
  if (!draft_.resume(saved.draft)) return false;
  resumed_ = std::move(datasets);
  use_offsets(std::move(saved.offsets));
  return true;
}

}  // namespace shardrun
