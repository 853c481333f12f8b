#include "run/results.hpp"

#include <fcntl.h>

#include "kernels/output.hpp"

namespace shardrun {
namespace {

constexpr Index format_version = 1;

}  // namespace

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

Results::Results(World& world, Seconds& seconds, std::filesystem::path path, bool may_replace)
    : world_(world), seconds_(seconds), path_(std::move(path)), may_replace_(may_replace) {
  // Comparing is slow over thousands of inputs, and needless while the output does not exist.
  std::error_code absent;
  may_clash_ = exists(path_, absent) || exists(PendingFile::draft_of(path_), absent);
}

void Results::note_input(const Part& part) {
  if (verifying_) return;
  for (const std::string& file : part.storage) protect(file);
  note_input(part.file, part.rows());
}

void Results::protect(const std::string& file) const {
  std::error_code absent;
  if (may_clash_ && (equivalent(path_, file, absent) || equivalent(PendingFile::draft_of(path_), file, absent))) {
    throw bad_input("the output {} would replace the input {}", path_.string(), file);
  }
}

void Results::note_input(const std::string& file, Index rows) {
  input_files_.push_back(file);
  input_rows_.push_back(rows);
}

void Results::claim() {
  if (std::exchange(claimed_, true)) return;
  world_.agree();  // that every rank could open the inputs
  if (world_.is_root()) pending_.emplace(path_, may_replace_);
  world_.agree();
}

std::vector<Target> Results::declare(std::vector<Target> targets) {
  std::vector<DatasetSpec> specs;
  printed_.clear();
  for (Target& target : targets) {
    target.number = printed_.size();
    if (target.written) specs.push_back(target.spec);
    printed_.emplace_back(target.printed ? ceil_div(count_of(target.spec.shape) * size_of(target.spec.type), 8) : 0);
  }
  if (path_.empty() || verifying_ || specs.empty()) return targets;

  claim();
  const Timed timed(seconds_.write);
  offsets_.resize(specs.size());
  if (world_.is_root()) {
    offsets_ = lay_out(PendingFile::draft_of(path_), path_, specs);
    pending_->reserve();
  }
  world_.broadcast(std::as_writable_bytes(std::span(offsets_)));
  file_ = File(PendingFile::draft_of(path_), O_RDWR, path_);
  return targets;
}

void Results::write(const Target& target, const Region& region, const void* values) {
  const Index value_bytes = size_of(target.spec.type);
  region.for_each_run([&](Range run, Index offset) {
    const std::byte* from = static_cast<const std::byte*>(values) + offset * value_bytes;
    const Index bytes = run.size() * value_bytes;
    if (bytes == 0) return;
    if (target.printed)
      std::memcpy(reinterpret_cast<std::byte*>(printed_[target.number].data()) + run.begin * value_bytes, from, bytes);
    if (!file_ || !target.written) return;
    if (verifying_) return compare(target, run, from);
    const Index place = offsets_[target.number] + run.begin * value_bytes;
    std::ssize(world_.neighbours()) == world_.size() ? file_.write(from, bytes, place)
                                                     : file_.write_locked(from, bytes, place);
    // The disk works while the rest is computed, so the final sync has little left to do.
    if (bytes >= 1 << 17) file_.start_writeback(bytes, place);
  });
}

void Results::compare(const Target& target, Range run, const std::byte* values) const {
  const Index value_bytes = size_of(target.spec.type);
  std::vector<std::byte> first(run.size() * value_bytes);
  file_.read(first.data(), std::ssize(first), offsets_[target.number] + run.begin * value_bytes);
  if (std::memcmp(first.data(), values, first.size()) == 0) return;
  const Index at = (std::mismatch(first.begin(), first.end(), values).first - first.begin()) / value_bytes;
  throw failure("--verify: /{} differs on the CPU{}", target.spec.name, target.describe(run.begin + at));
}

std::vector<std::int64_t> Results::collect(const Target& target) {
  // Each byte was written by one rank and is zero on the others.
  auto words = printed_[target.number];
  world_.combine(words, Combine::sum);
  return words;
}

void Results::publish(std::vector<Attribute> attributes) {
  const Timed timed(seconds_.write);
  if (file_) file_.sync();
  world_.agree();
  if (pending_) {
    attributes.push_back({"format_version", format_version});
    attributes.push_back({"input_files", input_files_});
    attributes.push_back({"input_rows", input_rows_});
    add_attributes(PendingFile::draft_of(path_), path_, attributes);
    pending_->publish();
  }
}

}  // namespace shardrun
