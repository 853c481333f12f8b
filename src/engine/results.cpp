#include "engine/results.hpp"

#include <cstring>

namespace shardrun {

void Results::note_input(const std::string& file, Index rows) {
  input_files_.push_back(file);
  input_rows_.push_back(rows);
}

std::vector<Target> Results::declare(std::vector<Target> targets) {
  written_.clear();
  datasets_.clear();
  printed_.resize(targets.size());
  for (std::size_t number = 0; Target& target : targets) {
    target.results = this;
    target.number = number++;
    if (target.written && are_kept()) {
      written_.push_back(target);
      datasets_.push_back(target.spec);
    }
    const Index words = ceil_div(count_of(target.spec.shape) * size_of(target.spec.type), 8);
    printed_[target.number].resize(target.printed ? words : 0);
  }
  file_.settle_resumed(datasets_);
  return targets;
}

void Results::lay_out() {
  if (verifying_) return;
  const Timed timed(seconds_.write);
  sink_.declare(written_, shard_bounds);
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
  if (target.written) sink_.write(target, region, bytes);
}

bool Results::write_from_gpu(const Target& target, const Region& region, const void* values, Backend& backend) {
  return region.size() > 0 && target.written && !target.printed &&
         sink_.write_from_gpu(target, region, static_cast<const std::byte*>(values), backend);
}

std::vector<std::int64_t> Results::collect(const Target& target) {
  // On each rank a byte is either right or zero.
  auto words = printed_[target.number];
  world_.combine(words, Combine::bit_or);
  return words;
}

void Results::start_verifying() {
  check_inputs();
  sink_.start_verifying();
  verifying_ = true;
}

void Results::publish(Attributes attributes, const std::function<void()>& drop_checkpoint) {
  check_inputs();
  const Timed timed(seconds_.write);
  attributes.emplace("input_rows", std::move(input_rows_));
  attributes.emplace("input_files", std::move(input_files_));
  sink_.commit(std::move(attributes), drop_checkpoint);
}

SavedResults Results::save() {
  check_inputs();
  const Timed timed(seconds_.write);
  SavedResults saved{.file = file_.save(), .printed = printed_};
  for (auto& words : saved.printed) world_.combine(words, Combine::bit_or);
  return saved;
}

bool Results::continue_from(SavedResults saved) {
  const Timed timed(seconds_.write);
  if (!file_.continue_from(std::move(saved.file), datasets_)) return false;
  printed_ = std::move(saved.printed);
  return true;
}

}  // namespace shardrun
