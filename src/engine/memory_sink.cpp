#include "engine/memory_sink.hpp"

#include <cstring>
#include <ranges>

#include "core/bytes.hpp"

namespace shardrun {
namespace {

// Comes before the values of a run that goes to another rank.
struct RunHeader {
  std::size_t target;
  Range elements;
};

// Every rank takes the root's targets, since only the root knows the shape of an import.
struct SharedTarget {
  Target target;

  template <class Archive>
  void serialize(Archive& archive) {
    DatasetSpec& spec = target.spec;
    archive(spec.name, spec.type, spec.shape, spec.fill_bits, spec.column_names, target.by_column, target.of_model,
            target.printed, target.number);
  }
};

std::shared_ptr<CoordinateValues> shared_values(std::optional<CoordinateValues> values) {
  return values ? std::make_shared<CoordinateValues>(std::move(*values)) : nullptr;
}

ResultCoordinate coordinate_along(const ResultShard& shard, std::size_t axis) {
  const DatasetSpec& spec = shard.target.spec;
  const Dimension& dimension = spec.dimensions[axis];
  const Range indices = axis == 0 ? shard.rows : Range{0, spec.shape[axis]};
  ResultCoordinate coordinate{.numbers = shared_values(dimension.coordinate(indices))};
  const auto labels = coordinate.numbers ? std::vector<std::string>() : dimension.labels();
  if (std::ssize(labels) == spec.shape[axis])
    coordinate.labels.assign(labels.begin() + indices.begin, labels.begin() + indices.end);
  return coordinate;
}

}  // namespace

Range MemorySink::rows_of_rank(const Target& target, int rank) const {
  const Range all{0, target.spec.shape.empty() ? 1 : rows_of(target.spec.shape)};
  if (!target.follows_rows()) return all;
  return rows_of_shard(all.end, shard_bounds_, rank, world_.size());
}

// Each byte of a combined result is right or zero on every rank, so that a bitwise or of whole words completes it.
void MemorySink::allocate(ResultShard& shard) const {
  const Index bytes = round_up(std::max<Index>(shard.bytes(), 1), 8);
  if (!lies_on_gpu(shard.target)) {
    shard.memory = Buffer::host(bytes);
    if (!shard.target.follows_rows()) std::memset(shard.memory.data(), 0, bytes);
    return;
  }
  gpu_->attach_thread();
  shard.memory = gpu_->allocate(bytes);
  if (shard.target.follows_rows()) return;
  gpu_->fill(shard.memory.data(), 0, bytes);
  gpu_->wait();
}

void MemorySink::declare(std::span<const Target> targets, const std::vector<Index>& shard_bounds) {
  shard_bounds_ = shard_bounds;
  shards_.clear();
  for_others_.assign(world_.size(), "");
  std::vector<SharedTarget> shared;
  for (const Target& target : targets) shared.push_back({target});
  if (world_.size() > 1) shared = from_bytes<std::vector<SharedTarget>>(world_.roots_text(to_bytes(shared)));
  for (const auto& [roots] : shared) {
    // Dimensions do not travel.
    const bool has_same = roots.number < targets.size() && targets[roots.number].spec.shape == roots.spec.shape &&
                          targets[roots.number].spec.type == roots.spec.type &&
                          targets[roots.number].spec.fill_bits == roots.spec.fill_bits &&
                          targets[roots.number].spec.column_names == roots.spec.column_names;
    const Target& target = has_same ? targets[roots.number] : roots;
    allocate(shards_.emplace_back(ResultShard{.target = target, .rows = rows_of_rank(target, world_.rank())}));
  }
}

void MemorySink::copy_in(const ResultShard& shard, Range elements, const void* values) {
  const Index bytes = elements.size() * size_of(shard.target.spec.type);
  if (!lies_on_gpu(shard.target)) {
    std::memcpy(shard.place_of(elements.begin), values, bytes);
    return;
  }
  const std::scoped_lock held(mutex_);
  gpu_->attach_thread();
  gpu_->copy(shard.place_of(elements.begin), values, bytes);
  gpu_->wait();
}

// Keeps the parts of a run that lie in other ranks' rows, for settle() to send.
void MemorySink::set_aside(const Target& target, Range run, const std::byte* values) {
  const Index value_bytes = size_of(target.spec.type);
  const Index width = columns_of(target.spec.shape);
  const std::scoped_lock held(mutex_);
  for (int rank = 0; rank < world_.size(); ++rank) {
    const Range rows = rows_of_rank(target, rank);
    const RunHeader header{target.number, run.overlap({rows.begin * width, rows.end * width})};
    if (rank == world_.rank() || header.elements.size() == 0) continue;
    for_others_[rank].append(reinterpret_cast<const char*>(&header), sizeof(header));
    for_others_[rank].append(reinterpret_cast<const char*>(values) + (header.elements.begin - run.begin) * value_bytes,
                             header.elements.size() * value_bytes);
  }
}

void MemorySink::write(const Target& target, const Region& region, const std::byte* values) {
  const ResultShard& shard = shards_[target.number];
  const Index value_bytes = size_of(target.spec.type);
  region.for_each_run([&](Range run, Index at) {
    const Range mine = run.overlap(shard.elements());
    if (mine.size() > 0) copy_in(shard, mine, values + (at + mine.begin - run.begin) * value_bytes);
    if (mine.size() < run.size()) set_aside(target, run, values + at * value_bytes);
  });
}

bool MemorySink::write_from_gpu(const Target& target, const Region& region, const std::byte* values, Backend& backend) {
  const ResultShard& shard = shards_[target.number];
  const Range mine = shard.elements();
  if (!lies_on_gpu(target) || !mine.contains(region.first) || !mine.contains(region.element(region.size() - 1)))
    return false;
  const Index value_bytes = size_of(target.spec.type);
  region.for_each_run([&](Range run, Index at) {
    backend.copy(shard.place_of(run.begin), values + at * value_bytes, run.size() * value_bytes);
  });
  backend.wait();
  return true;
}

std::byte* MemorySink::place_of(const Target& target, const Region& region, bool on_gpu) {
  const ResultShard& shard = shards_[target.number];
  const Range mine = shard.elements();
  const bool is_mine = region.first >= mine.begin && region.first + region.size() <= mine.end;
  return region.is_one_run() && is_mine && lies_on_gpu(target) == on_gpu ? shard.place_of(region.first) : nullptr;
}

// Gives each rank all that belongs to it.
void MemorySink::settle() {
  if (world_.size() == 1) return;
  for (const std::string& runs : world_.exchange(std::exchange(for_others_, std::vector<std::string>(world_.size())))) {
    for (std::size_t at = 0; at < runs.size();) {
      RunHeader header{};
      std::memcpy(&header, &runs[at], sizeof(header));
      const ResultShard& shard = shards_[header.target];
      copy_in(shard, header.elements, &runs[at + sizeof(header)]);
      at += sizeof(header) + header.elements.size() * size_of(shard.target.spec.type);
    }
  }
  for (const ResultShard& shard : shards_) {
    if (shard.target.follows_rows()) continue;
    world_.combine(std::span(shard.memory.data<std::int64_t>(), ceil_div(shard.bytes(), 8)), Combine::bit_or);
  }
}

std::vector<std::byte> MemorySink::host_copy(const ResultShard& shard) const {
  if (!lies_on_gpu(shard.target)) return {shard.memory.data(), shard.memory.data() + shard.bytes()};
  std::vector<std::byte> bytes(shard.bytes());
  gpu_->copy(bytes.data(), shard.memory.data(), shard.bytes());
  gpu_->wait();
  return bytes;
}

void MemorySink::start_verifying() {
  settle();
  for (ResultShard& shard : shards_) {
    first_run_.push_back(host_copy(shard));
    allocate(shard);
  }
}

void MemorySink::read_coordinates() {
  // An auxiliary coordinate may be as large as a result, so the results share it.
  std::map<std::tuple<std::string, Index, Index>, std::shared_ptr<CoordinateValues>> known;
  for (ResultShard& shard : shards_) {
    const DatasetSpec& spec = shard.target.spec;
    const bool is_divided = shard.target.follows_rows() && world_.size() > 1;
    for (std::size_t axis = 0; axis < spec.dimensions.size(); ++axis) {
      shard.coordinates.push_back(coordinate_along(shard, axis));
      for (const Dimension::Auxiliary& auxiliary : spec.dimensions[axis].auxiliaries()) {
        const auto axes = auxiliary.axes_among(spec.dimensions);
        if (!axes || (is_divided && std::count(axes->begin() + 1, axes->end(), 0) > 0)) continue;
        Index width = 1;
        for (const std::size_t other : *axes | std::views::drop(1)) width *= spec.shape[other];
        const Range rows = axes->front() == 0 ? shard.rows : Range{0, spec.shape[axes->front()]};
        auto& numbers = known[{auxiliary.name, rows.begin, rows.end}];
        if (!numbers) numbers = shared_values(auxiliary.values({rows.begin * width, rows.end * width}));
        if (numbers) shard.auxiliaries.push_back({auxiliary.name, *axes, numbers});
      }
    }
  }
}

void MemorySink::commit(Attributes attributes, const std::function<void()>& drop_checkpoint) {
  attributes_ = std::move(attributes);
  settle();
  for (std::size_t i = 0; i < first_run_.size(); ++i)
    shards_[i].target.require_same(shards_[i].elements(), first_run_[i].data(), host_copy(shards_[i]).data());
  read_coordinates();
  std::vector<Buffer> being_uploaded;
  for (ResultShard& shard : shards_) {
    if (gpu_ == nullptr || lies_on_gpu(shard.target)) continue;
    gpu_->attach_thread();
    being_uploaded.push_back(std::exchange(shard.memory, gpu_->allocate(shard.bytes())));
    gpu_->copy(shard.memory.data(), being_uploaded.back().data(), shard.bytes());
  }
  if (!being_uploaded.empty()) gpu_->wait();
  drop_checkpoint();
}

}  // namespace shardrun
