#include "ops/reduce/quantile/kept_keys.hpp"

#include <ranges>

#include "core/bytes.hpp"
#include "kernels/quantile/selection.hpp"

namespace shardrun::quantile {
namespace {

// A CPU's bucket should stay in a core's cache, and a GPU's should fill the device.
constexpr Index cpu_bucket_keys = Index{1} << 18;
constexpr Index gpu_bucket_keys = Index{1} << 27;
// With more, a tile of scattered keys would bring each bucket too few.
constexpr Index usual_most_buckets = 1024;

// What selecting takes for a cell beside its keys, counted in keys.
Index cell_cost(Index quantiles) { return 2 * (3 + quantiles); }

std::vector<Index> bucket_bounds(const Executor& executor, Index cells, Index most_keys,
                                 const KeptKeys::KeysBefore& cost_before) {
  const Index total = cost_before(cells);
  const Index preferred = executor.on_gpu() ? gpu_bucket_keys : std::max(cpu_bucket_keys, total / usual_most_buckets);
  const Index all_workers = executor.world().size() * (executor.on_gpu() ? 1 : executor.budget().workers);
  const Index shared_out = std::max(total / all_workers, cpu_bucket_keys / 16);
  const Index step = std::max(std::min({preferred, shared_out, most_keys}), ceil_div(total, Buckets::most / 2 - 1));
  std::vector<Index> bounds{0};
  while (bounds.back() < cells) {
    const Index limit = cost_before(bounds.back()) + step;
    const auto later = std::views::iota(bounds.back() + 1, cells);
    bounds.push_back(bounds.back() + 1 +
                     (std::ranges::partition_point(later, [&](Index cell) { return cost_before(cell + 1) <= limit; }) -
                      later.begin()));
  }
  return bounds;
}

// What precedes a block's keys and cells when it is packed. Checkpoints store it.
struct PackedHead {
  Index size;
  std::int32_t first_cell;
  std::int32_t run;  // zero unless it is dense

  Index key_room(Index key_bytes) const { return round_up(size * key_bytes, 8); }
  Index cell_room() const { return run > 0 ? 0 : round_up(4 * size, 8); }
  Index room(Index key_bytes) const { return Index{sizeof(PackedHead)} + key_room(key_bytes) + cell_room(); }
};

// The blocks point into the parcels, or into a copy on the GPU.
std::vector<KeyBlock> unpack(Worker& worker, Index key_bytes, const std::vector<std::span<std::byte>>& parcels) {
  Backend& backend = worker.backend();
  Index bytes = 0;
  for (const auto parcel : parcels) bytes += std::ssize(parcel);
  std::byte* on_gpu = backend.is_gpu() ? worker.scratch(Slot::received, bytes) : nullptr;
  std::vector<KeyBlock> blocks;
  for (const auto parcel : parcels) {
    std::byte* home = on_gpu == nullptr ? parcel.data() : std::exchange(on_gpu, on_gpu + parcel.size());
    backend.copy(home, parcel.data(), std::ssize(parcel));
    PackedHead head{};
    for (Index at = 0; at < std::ssize(parcel); at += head.room(key_bytes)) {
      std::memcpy(&head, parcel.data() + at, sizeof(head));
      std::byte* keys = home + at + sizeof(head);
      auto* cells = head.run > 0 ? nullptr : reinterpret_cast<std::int32_t*>(keys + head.key_room(key_bytes));
      blocks.push_back({keys, cells, head.size, head.first_cell, head.run});
    }
  }
  backend.wait();
  return blocks;
}

// Leaves room to grow, since fresh pages cost more than the copy that fills them.
std::byte* at_least(Buffer& buffer, Index bytes) {
  if (buffer.bytes() >= bytes) return buffer.data();
  buffer = {};
  return (buffer = Buffer::host(bytes + bytes / 4)).data();
}

}  // namespace

// A quarter of the memory is left for the buckets at work, for those in transit, and for blocks that are not full.
Index KeptKeys::capacity(Index memory, Index key_bytes, bool are_scattered) {
  return memory / 4 * 3 / (key_bytes + (are_scattered ? 4 : 0));
}

Index KeptKeys::longest_cheap_cell(const Executor& executor, Index key_bytes, Index memory) {
  return memory / 8 / copies(executor) / executor.budget().workers / key_bytes;
}

KeptKeys::KeptKeys(Executor& executor, Index key_bytes, Index cells, Index quantiles, const KeysBefore& keys_before,
                   Index memory)
    : executor_(executor),
      key_bytes_(key_bytes),
      buckets_(key_bytes, bucket_bounds(executor, cells, longest_cheap_cell(executor, key_bytes, memory),
                                        [&](Index cell) { return keys_before(cell) + cell * cell_cost(quantiles); })),
      shelves_(buckets_.size()) {
  const Index my_keys = keys_before(cells) / executor.world().size();
  slab_bytes_ = std::min({my_keys * key_bytes / 2, memory / 32, Index{256} << 20});
  open_size_ = std::max<Index>(my_keys / buckets_.size() / 16, 64);
}

std::byte* KeptKeys::allocate(Backend& backend, Index bytes) {
  bytes = round_up(bytes, 8);
  const std::scoped_lock held(slabs_lock_);
  bytes_ += bytes;
  if (bytes > slab_bytes_ / 8) return large_blocks_.emplace_back(backend.allocate(bytes)).data();
  if (slabs_.empty() || slab_used_ + bytes > slabs_.back().bytes()) {
    slabs_.push_back(backend.allocate(slab_bytes_));
    slab_used_ = 0;
  }
  return slabs_.back().data() + std::exchange(slab_used_, slab_used_ + bytes);
}

void KeptKeys::append(Backend& backend, Shelf& shelf, const KeyBlock& part) {
  if (part.is_dense()) {
    shelf.blocks.push_back(part);
    shelf.blocks.back().keys = allocate(backend, part.size * key_bytes_);
    return backend.copy(shelf.blocks.back().keys, part.keys, part.size * key_bytes_);
  }
  for (Index done = 0; done < part.size;) {
    if (shelf.room == 0) {
      if (shelf.open.size > 0) shelf.blocks.push_back(shelf.open);
      shelf.room = std::max(open_size_, part.size - done);
      std::byte* room = allocate(backend, shelf.room * (key_bytes_ + 4));
      shelf.open = {.keys = room, .cells = reinterpret_cast<std::int32_t*>(room + shelf.room * key_bytes_)};
    }
    const Index count = std::min(shelf.room, part.size - done);
    backend.copy(static_cast<std::byte*>(shelf.open.keys) + shelf.open.size * key_bytes_,
                 static_cast<const std::byte*>(part.keys) + done * key_bytes_, count * key_bytes_);
    backend.copy(shelf.open.cells + shelf.open.size, part.cells + done, 4 * count);
    shelf.open.size += count;
    shelf.room -= count;
    done += count;
  }
}

void KeptKeys::add(Worker& worker, const KeyBlock& block) {
  buckets_.for_each_part(worker, block,
                         [&](Index bucket, const KeyBlock& part) { append(worker.backend(), shelves_[bucket], part); });
}

std::vector<KeyBlock> KeptKeys::blocks_of(Index bucket) const {
  std::vector<KeyBlock> blocks = shelves_[bucket].blocks;
  if (shelves_[bucket].open.size > 0) blocks.push_back(shelves_[bucket].open);
  return blocks;
}

Index KeptKeys::packed_bytes(Index bucket) const {
  Index bytes = 0;
  for (const KeyBlock& block : blocks_of(bucket))
    bytes += PackedHead{block.size, block.first_cell, block.run}.room(key_bytes_);
  return bytes;
}

void KeptKeys::pack(Backend& backend, Index bucket, std::byte* to) const {
  for (const KeyBlock& block : blocks_of(bucket)) {
    const PackedHead head{block.size, block.first_cell, block.run};
    std::memcpy(to, &head, sizeof(head));
    backend.copy(to + sizeof(head), block.keys, block.size * key_bytes_);
    if (!block.is_dense()) backend.copy(to + sizeof(head) + head.key_room(key_bytes_), block.cells, 4 * block.size);
    to += head.room(key_bytes_);
  }
  backend.wait();
}

std::string KeptKeys::save() {
  std::vector<std::string> to_each(executor_.world().size());
  for (Index bucket = 0; bucket < buckets_.size(); ++bucket) {
    std::string packed(packed_bytes(bucket), '\0');
    pack(executor_.lead().backend(), bucket, reinterpret_cast<std::byte*>(packed.data()));
    to_each.front() += packed;
  }
  std::string saved;
  for (const std::string& packed : executor_.world().exchange(std::move(to_each))) saved += packed;
  return saved;
}

void KeptKeys::restore(std::string saved) {
  if (!executor_.world().is_root()) return;
  Worker& lead = executor_.lead();
  for (const KeyBlock& block : unpack(lead, key_bytes_, {std::as_writable_bytes(std::span(saved))})) add(lead, block);
  lead.backend().wait();
}

// Rank r takes every bucket whose number leaves the remainder r. This returns what the others had of those in a round.
std::vector<KeptKeys::Parcels> KeptKeys::exchange(Range round) {
  World& world = executor_.world();
  const int ranks = world.size();
  std::vector<Parcels> mine(round.pieces(ranks));
  if (ranks == 1) return mine;
  const Timed timed(executor_.seconds().combine);

  std::vector<Index> sent_starts{0};
  std::vector<Index> place_of_bucket(round.size());
  std::vector<std::string> sizes_to_each;
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<Index> sizes;
    sent_starts.push_back(sent_starts.back());
    for (Index i = rank; rank != world.rank() && i < round.size(); i += ranks) {
      place_of_bucket[i] = sent_starts.back();
      sent_starts.back() += sizes.emplace_back(packed_bytes(round.begin + i));
    }
    sizes_to_each.push_back(to_bytes(sizes));
  }
  std::byte* sent = at_least(sent_, sent_starts.back());
  executor_.for_all(round.size(), [&](Worker& worker, Index i) {
    if (i % ranks != world.rank()) pack(worker.backend(), round.begin + i, sent + place_of_bucket[i]);
  });

  std::vector<std::vector<Index>> sizes_from_each;
  std::vector<Index> received_starts{0};
  for (std::string& bytes : world.exchange(std::move(sizes_to_each))) {
    const auto& sizes = sizes_from_each.emplace_back(from_bytes<std::vector<Index>>(std::move(bytes)));
    received_starts.push_back(std::reduce(sizes.begin(), sizes.end(), received_starts.back()));
  }
  std::byte* received = at_least(received_, received_starts.back());
  world.exchange(sent, sent_starts, received, received_starts);
  for (const std::vector<Index>& sizes : sizes_from_each) {
    for (std::size_t i = 0; i < sizes.size(); ++i)
      mine[i].emplace_back(std::exchange(received, received + sizes[i]), sizes[i]);
  }
  return mine;
}

void KeptKeys::select(const std::vector<double>& fractions, Brackets brackets, const Store& store) {
  const World& world = executor_.world();
  const Index quantiles = std::ssize(fractions);
  const Buffer on_device = copy_to_device(executor_.lead().backend(), fractions);
  const auto select_in = [&](Worker& worker, Index bucket, const Parcels& received) {
    std::vector<KeyBlock> blocks = blocks_of(bucket);
    std::ranges::copy(unpack(worker, key_bytes_, received), std::back_inserter(blocks));
    Index size = 0;
    for (const KeyBlock& block : blocks) size += block.size;
    const Range cells = buckets_.cells_of(bucket);
    const KeyBlock to{.keys = worker.scratch(Slot::sorted, size * key_bytes_)};
    const auto [sizes, ends] = sort_blocks(worker, key_bytes_, blocks, nullptr, cells, to);
    auto* results = worker.scratch<double>(Slot::results, cells.size() * (quantiles + 1));
    auto* counts = reinterpret_cast<std::int64_t*>(results + cells.size() * quantiles);
    worker.backend().run(
        Select{.key_bytes = key_bytes_,
               .keys = to.keys,
               .cells = cells.size(),
               .ends = ends,
               .sizes = sizes,
               .brackets = {brackets.all == nullptr ? nullptr : brackets.all + cells.begin * brackets.per_cell,
                            brackets.per_cell},
               .fractions = on_device.data<double>(),
               .quantiles = quantiles,
               .results = results,
               .counts = counts});
    store(worker, cells, results, counts);
  };
  const Range all{0, buckets_.size()};
  const Index step = world.size() == 1 ? all.size() : world.size() * executor_.budget().workers;
  for (Index i = 0; i < all.pieces(step); ++i) {
    const Range round = all.piece(i, step);
    const std::vector<Parcels> received = exchange(round);
    executor_.for_all(ceil_div(round.size() - world.rank(), world.size()), [&](Worker& worker, Index place) {
      select_in(worker, round.begin + place * world.size() + world.rank(), received[place]);
    });
  }
  // The workers' buffers may have grown past their budget.
  if (world.size() > 1 || bytes_ > executor_.budget().worker_bytes / 2) executor_.release();
}

}  // namespace shardrun::quantile
