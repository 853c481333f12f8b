#include "engine/journal.hpp"

#include <cereal/types/deque.hpp>

#include "array/fingerprint.hpp"
#include "core/bytes.hpp"

namespace shardrun {

// This is the format of a checkpoint's contents; see CheckpointFile for its version.
struct Journal::Saved {
  std::string recipe;
  std::deque<Backlog> passes;
  std::string model;
  SavedResults results;

  template <class Archive>
  void serialize(Archive& archive) {
    SavedDraft& draft = results.file.draft;
    archive(recipe, passes, model, results.file.offsets, draft.bytes, draft.mark, results.printed);
    archive(draft.checksums, draft.has_unchecked_values);  // since version 2
  }

  static std::string upgraded(CheckpointFile::Contents contents) {
    if (contents.version == 1) contents.bytes += to_bytes(std::vector<BlockChecksum>{}) + to_bytes(true);
    return std::move(contents.bytes);
  }
};

Journal::Journal(World& world, Results& results, const std::filesystem::path& path, std::string recipe, double interval)
    : world_(&world),
      results_(&results),
      file_(path),
      recipe_(std::move(recipe)),
      interval_(interval),
      due_(now() + interval) {}

bool Journal::holds(const std::filesystem::path& path, const std::string& recipe) {
  try {
    auto contents = CheckpointFile(path).read();
    return contents && Fingerprint::matches(from_bytes<Saved>(Saved::upgraded(std::move(*contents))).recipe, recipe);
  } catch (const CheckpointFile::Unusable&) {
    return false;
  }
}

void Journal::set_aside(const std::string& why) const {
  if (!world_->is_root()) return;
  const std::string aside = file_->set_aside();
  world_->say(fmt::format("the checkpoint {} {}; it is set aside as {}, and the work starts over",
                          file_->path().string(), why, aside));
}

std::string Journal::load() const {
  try {
    auto contents = file_->read();
    if (!contents) return {};
    std::string bytes = Saved::upgraded(std::move(*contents));
    if (Fingerprint::matches(from_bytes<Saved>(bytes).recipe, recipe_)) return bytes;
    set_aside("is outdated: the inputs or options have changed");
  } catch (const CheckpointFile::Unusable& cause) {
    set_aside(cause.what());
  }
  return {};
}

bool Journal::continue_results(SavedResults saved) {
  try {
    return results_->continue_from(std::move(saved));
  } catch (const Error& error) {
    if (error.code() != Exit::stopped) throw;
    throw Error(Exit::stopped,
                fmt::format("{}; the same command continues from {}", error.what(), file_->path().string()));
  }
}

bool Journal::resume() {
  if (!file_) return false;
  std::string contents = world_->roots_text(world_->is_root() ? load() : "");
  if (contents.empty()) return false;
  auto saved = from_bytes<Saved>(std::move(contents));
  if (!saved.passes.empty() && !continue_results(std::move(saved.results))) {
    set_aside("belongs to a partial output that is missing or damaged");
    return false;
  }
  has_resumed_ = true;
  passes_ = std::move(saved.passes);
  model = std::move(saved.model);
  world_->say(fmt::format("continuing from the checkpoint {}", file_->path().string()));
  return !passes_.empty();
}

void Journal::rewind(Horizon horizon) {
  horizon_ = std::move(horizon);
  next_pass_ = 0;
}

Backlog& Journal::next_pass(WorkRange whole) {
  if (next_pass_ == passes_.size()) passes_.push_back({std::move(whole)});
  return passes_[next_pass_++];
}

void Journal::write(const SavedResults& results) {
  file_->write(to_bytes(Saved{recipe_, passes_, model, results}));
  results_->keep_draft(!passes_.empty());
}

void Journal::try_to_write(const SavedResults& results) {
  try {
    if (world_->is_root()) write(results);
  } catch (const Error& cause) {
    if (!std::exchange(has_warned_, true)) world_->say(fmt::format("going on without a checkpoint: {}", cause.what()));
  }
}

void Journal::save() {
  try_to_write(results_->save());
  world_->agree();  // so that the ranks' clocks start together
  due_ = now() + interval_;
}

void Journal::save_model() {
  check_inputs();
  try_to_write({});
  due_ = now() + interval_;
}

std::string Journal::save_to_stop() {
  const SavedResults results = results_->save();
  try {
    if (world_->is_root()) write(results);
  } catch (const Error& cause) {
    throw failure("{}, without a checkpoint: {}", world_->stopped().what(), cause.what());
  }
  results_->close_for_resume();
  world_->agree();
  return file_->path();
}

void Journal::discard() const {
  if (file_ && world_->is_root()) file_->remove();
}

}  // namespace shardrun
