#include "run/journal.hpp"

#include <cereal/types/deque.hpp>

#include "base/bytes.hpp"

namespace shardrun {

// This is the format of a checkpoint's contents; see CheckpointFile for its version.
struct Journal::Saved {
  std::string recipe;
  std::deque<Backlog> passes;
  std::string model;
  SavedResults results;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(recipe, passes, model, results);
  }
};

Journal::Journal(World& world, Results& results, const std::filesystem::path& path, std::string recipe, double interval)
    : world_(&world),
      results_(&results),
      file_(path),
      recipe_(std::move(recipe)),
      interval_(interval),
      due_(now() + interval) {}

std::string Journal::load() {
  try {
    auto contents = file_->read();
    if (!contents) return {};
    const auto saved = from_bytes<Saved>(*contents);
    if (saved.recipe != recipe_) throw CheckpointFile::Unusable("is outdated: the inputs or options have changed");
    if (!saved.passes.empty() && !results_->can_continue(saved.results))
      throw CheckpointFile::Unusable("belongs to a partial output that is missing or damaged");
    return std::move(*contents);
  } catch (const CheckpointFile::Unusable& cause) {
    file_->set_aside();
    world_->say(fmt::format("the checkpoint {} {}; it is set aside as {}, and the work starts over",
                            file_->path().string(), cause.what(), file_->aside().string()));
    return {};
  }
}

bool Journal::resume() {
  std::string contents = world_->roots_text(world_->is_root() ? load() : "");
  if (contents.empty()) return false;
  auto saved = from_bytes<Saved>(std::move(contents));
  has_resumed_ = true;
  passes_ = std::move(saved.passes);
  model = std::move(saved.model);
  world_->say(fmt::format("continuing from the checkpoint {}", file_->path().string()));
  if (!passes_.empty()) results_->continue_from(std::move(saved.results));
  return !passes_.empty();
}

void Journal::rewind(Horizon horizon) {
  horizon_ = std::move(horizon);
  next_pass_ = 0;
}

Backlog& Journal::next_pass(Stretch whole) {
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
  try_to_write({});
  due_ = now() + interval_;
}

std::string Journal::save_to_stop() {
  const SavedResults results = results_->save();
  try {
    if (world_->is_root()) write(results);
  } catch (const Error& cause) {
    throw failure("stopped by a signal, without a checkpoint: {}", cause.what());
  }
  world_->agree();
  return file_->path();
}

void Journal::discard() const {
  if (world_->is_root()) file_->remove();
}

}  // namespace shardrun
