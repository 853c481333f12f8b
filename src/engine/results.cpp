#include "engine/results.hpp"

#include "formats/hdf5/format_version.hpp"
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
    : world_(world), seconds_(seconds), path_(std::move(path)), draft_(world, path_) {
  // Only the root looks, since the other hosts would remember that the names were absent.
  if (!world.is_root() || path_.empty()) return;
  // Comparing is slow over thousands of inputs, and needless while the output does not exist.
  may_clash_ = is_taken(path_) || std::ranges::any_of(PendingFile::hidden_names_of(path_), is_taken);
}

void Results::protect(const std::string& file, bool is_folder) const {
  if (may_clash_ || (is_folder && world_.is_root() && !path_.empty())) PendingFile::protect(path_, file);
}

void Results::note_input(const std::string& file, Index rows) {
  input_files_.push_back(file);
  input_rows_.push_back(rows);
}

std::vector<Target> Results::declare(std::vector<Target> targets) {
  datasets_.clear();
  printed_.clear();
  combiners_.clear();
  for (Target& target : targets) {
    target.results = this;
    combiners_.emplace_back(std::bind_front(&Draft::write, &draft_));
    target.number = printed_.size();
    if (target.written && !path_.empty()) datasets_.push_back(target.spec);
    const Index words = ceil_div(count_of(target.spec.shape) * size_of(target.spec.type), 8);
    printed_.emplace_back(target.printed ? words : 0);
  }
  return targets;
}

void Results::lay_out() {
  if (verifying_) return;
  const Timed timed(seconds_.write);
  offsets_ = draft_.lay_out(datasets_);
}

SavedResults Results::save() {
  check_inputs();
  const Timed timed(seconds_.write);
  flush_combiners();
  SavedResults saved{.offsets = offsets_, .printed = printed_, .draft = draft_.save()};
  for (auto& words : saved.printed) world_.combine(words, Combine::bit_or);
  return saved;
}

bool Results::continue_from(SavedResults saved) {
  const Timed timed(seconds_.write);
  if (!draft_.resume(saved.draft)) return false;
  offsets_ = std::move(saved.offsets);
  printed_ = std::move(saved.printed);
  return true;
}

void Results::start_verifying() {
  check_inputs();
  // The ranks that compare a range may not be those that wrote it.
  flush_combiners();
  draft_.start_reading();
  verifying_ = true;
}

void Results::write(const Target& target, const Region& region, const void* values) {
  if (region.size() == 0) return;
  const Index value_bytes = size_of(target.spec.type);
  const auto* bytes = static_cast<const std::byte*>(values);
  if (target.printed) {
    auto* kept = reinterpret_cast<std::byte*>(printed_[target.number].data());
    region.for_each_run([&](Range run, Index at) {
      std::memcpy(kept + run.begin * value_bytes, bytes + at * value_bytes, run.size() * value_bytes);
    });
  }
  if (!draft_.is_open() || !target.written) return;
  if (verifying_)
    return region.for_each_run([&](Range run, Index at) { compare(target, run, bytes + at * value_bytes); });

  const Region block{offsets_[target.number] + region.first * value_bytes, region.rows, region.columns * value_bytes,
                     region.stride * value_bytes};
  if (block.is_one_run()) {
    combiners_[target.number].write(bytes, block.size(), block.first);
  } else {
    block.for_each_run([&](Range run, Index at) { draft_.write(bytes + at, run.size(), run.begin); });
  }
  draft_.vouch_for(block, bytes);
}

void Results::flush_combiners() {
  for (WriteCombiner& combiner : combiners_) combiner.flush();
}

void Results::compare(const Target& target, Range run, const std::byte* values) const {
  const Index value_bytes = size_of(target.spec.type);
  std::vector<std::byte> first(run.size() * value_bytes);
  draft_.read(first.data(), std::ssize(first), offsets_[target.number] + run.begin * value_bytes);
  if (std::memcmp(first.data(), values, first.size()) == 0) return;
  const Index at = (std::mismatch(first.begin(), first.end(), values).first - first.begin()) / value_bytes;
  throw failure("--verify: /{} differs on the CPU{}", target.spec.name, target.describe(run.begin + at));
}

std::vector<std::int64_t> Results::collect(const Target& target) {
  // On each rank a byte is either right or zero.
  auto words = printed_[target.number];
  world_.combine(words, Combine::bit_or);
  return words;
}

void Results::publish(Attributes attributes, const std::function<void()>& drop_checkpoint) {
  check_inputs();
  const Timed timed(seconds_.write);
  flush_combiners();
  if (world_.is_root()) {
    attributes.insert({{"format_version", format_version}, {"input_rows", input_rows_}});
    attributes.emplace("input_files", std::move(input_files_));
  }
  draft_.publish(attributes, drop_checkpoint);
}

}  // namespace shardrun
