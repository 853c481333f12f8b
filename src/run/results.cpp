#include "run/results.hpp"

#include <fcntl.h>

#include <random>

#include "io/format_version.hpp"
#include "kernels/output.hpp"

namespace shardrun {

Target Target::of(std::string name, Type type, Shape shape, bool may_be_missing) {
  Target target{{std::move(name), type, std::move(shape)}};
  if (may_be_missing)
    target.spec.fill_bits = with_type(type, []<class T>(T) -> std::uint64_t { return bits_of(fill_value<T>()); });
  return target;
}

std::string Target::describe(Index element) const {
  if (spec.shape.empty()) return "";
  return by_column ? fmt::format(" at column {}", element) : " at " + describe_place(spec.shape, element);
}

Results::Results(World& world, Seconds& seconds, std::filesystem::path path)
    : world_(world), seconds_(seconds), path_(std::move(path)) {
  // Comparing is slow over thousands of inputs, and needless while the output does not exist.
  std::error_code absent;
  may_clash_ = exists(path_, absent) || exists(PendingFile::draft_of(path_), absent);
}

void Results::note_input(const Part& part) {
  if (verifying_) return;
  protect(part.file);
  for (const Stamp& stamp : std::span(part.storage).subspan(1)) protect(stamp.path);
  note_input(part.file, part.rows());
}

void Results::protect(const std::string& file) const {
  if (may_clash_) PendingFile::protect(path_, file);
}

void Results::note_input(const std::string& file, Index rows) {
  input_files_.push_back(file);
  input_rows_.push_back(rows);
}

void Results::claim(bool may_replace) {
  world_.agree();  // that every rank could open the inputs
  if (world_.is_root() && !path_.empty()) pending_.emplace(path_, may_replace);
  world_.agree();
}

std::vector<Target> Results::declare(std::vector<Target> targets) {
  datasets_.clear();
  state_.printed.clear();
  combiners_.clear();
  for (Target& target : targets) {
    target.results = this;
    combiners_.emplace_back(std::bind_front(&Results::write_to_file, this));
    target.number = state_.printed.size();
    if (target.written && !path_.empty()) datasets_.push_back(target.spec);
    const Index words = ceil_div(count_of(target.spec.shape) * size_of(target.spec.type), 8);
    state_.printed.emplace_back(target.printed ? words : 0);
  }
  return targets;
}

void Results::lay_out() {
  if (verifying_ || datasets_.empty()) return;
  const Timed timed(seconds_.write);
  state_.offsets.resize(datasets_.size());
  if (pending_) {
    state_.offsets = shardrun::lay_out(PendingFile::draft_of(path_), path_, datasets_);
    state_.bytes = pending_->draft().size();
    state_.mark = 0;
    pending_->draft().reserve();
  }
  world_.broadcast(std::as_writable_bytes(std::span(state_.offsets)));
  file_ = File(PendingFile::draft_of(path_), O_RDWR, path_);
}

SavedResults Results::save() {
  const Timed timed(seconds_.write);
  if (pending_ && file_ && state_.mark == 0) {
    state_.mark = std::uint64_t{std::random_device()()} << 32 | std::random_device()() | 1;
    file_.write_locked(&state_.mark, sizeof(state_.mark), state_.bytes);
  }
  sync();
  SavedResults saved = state_;
  for (auto& words : saved.printed) world_.combine(words, Combine::bit_or);
  return saved;
}

bool Results::can_continue(const SavedResults& saved) const {
  if (!pending_) return true;
  std::uint64_t mark = 0;
  if (pending_->draft().size() != saved.bytes + Index{sizeof(mark)}) return false;
  pending_->draft().read(&mark, sizeof(mark), saved.bytes);
  return mark == saved.mark;
}

void Results::continue_from(SavedResults saved) {
  state_ = std::move(saved);
  keep_draft(true);
  if (!path_.empty()) file_ = File(PendingFile::draft_of(path_), O_RDWR, path_);
}

void Results::keep_draft(bool keeps) {
  if (pending_) pending_->keep_draft(keeps);
}

void Results::start_verifying() {
  // The ranks that compare a range may not be those that wrote it.
  sync();
  verifying_ = true;
}

void Results::write(const Target& target, const Region& region, const void* values) {
  const Index value_bytes = size_of(target.spec.type);
  region.for_each_run([&](Range run, Index offset) {
    const std::byte* from = static_cast<const std::byte*>(values) + offset * value_bytes;
    const Index bytes = run.size() * value_bytes;
    if (bytes == 0) return;
    if (target.printed) {
      auto* kept = reinterpret_cast<std::byte*>(state_.printed[target.number].data()) + run.begin * value_bytes;
      std::memcpy(kept, from, bytes);
    }
    if (!file_ || !target.written) return;
    if (verifying_) return compare(target, run, from);
    const Index place = state_.offsets[target.number] + run.begin * value_bytes;
    region.is_one_run() ? combiners_[target.number].write(from, bytes, place) : write_to_file(from, bytes, place);
  });
}

void Results::write_to_file(const std::byte* from, Index bytes, Index offset) const {
  std::ssize(world_.neighbours()) == world_.size() ? file_.write(from, bytes, offset)
                                                   : file_.write_locked(from, bytes, offset);
  // The disk works while the rest is computed, so the final sync has little left to do.
  if (bytes >= 1 << 17) file_.start_writeback(bytes, offset);
}

void Results::sync() {
  for (WriteCombiner& combiner : combiners_) combiner.flush();
  if (file_) file_.sync();
  world_.agree();
}

void Results::compare(const Target& target, Range run, const std::byte* values) const {
  const Index value_bytes = size_of(target.spec.type);
  std::vector<std::byte> first(run.size() * value_bytes);
  file_.read(first.data(), std::ssize(first), state_.offsets[target.number] + run.begin * value_bytes);
  if (std::memcmp(first.data(), values, first.size()) == 0) return;
  const Index at = (std::mismatch(first.begin(), first.end(), values).first - first.begin()) / value_bytes;
  throw failure("--verify: /{} differs on the CPU{}", target.spec.name, target.describe(run.begin + at));
}

std::vector<std::int64_t> Results::collect(const Target& target) {
  // On each rank a byte is either right or zero.
  auto words = state_.printed[target.number];
  world_.combine(words, Combine::bit_or);
  return words;
}

void Results::publish(Attributes attributes, const std::function<void()>& drop_checkpoint) {
  const Timed timed(seconds_.write);
  sync();
  if (!pending_) return drop_checkpoint();
  attributes.insert({{"format_version", format_version}, {"input_files", input_files_}, {"input_rows", input_rows_}});
  if (state_.mark != 0) {
    pending_->check_again();
    // No checkpoint may take up a draft whose metadata was being changed.
    drop_checkpoint();
    pending_->keep_draft(false);
    pending_->draft().truncate(state_.bytes);
    pending_->draft().sync();
  }
  add_attributes(PendingFile::draft_of(path_), path_, attributes);
  pending_->publish(drop_checkpoint);
}

}  // namespace shardrun
