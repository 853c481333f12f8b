#include "ops/reduce/quantile/tails.hpp"

#include "core/bytes.hpp"

namespace shardrun::quantile {

Tails::Sizes Tails::sizes_for(const std::vector<double>& fractions, Index longest) {
  Sizes sizes;
  for (const double fraction : fractions) {
    const auto size = Tail::Size::of(fraction, longest);
    const auto same_end = std::ranges::find(sizes, size.is_high, &Tail::Size::is_high);
    if (same_end == sizes.end()) {
      sizes.push_back(size);
    } else if (size.depth > same_end->depth) {
      *same_end = size;
    }
  }
  return sizes;
}

Index Tails::bytes_a_cell(const Sizes& sizes, Index key_bytes) {
  Index bytes = 0;
  for (const Tail::Size& size : sizes) bytes += size.bytes_a_cell(key_bytes);
  return bytes;
}

Tails::Tails(Executor& executor, Index key_bytes, Index cells, Sizes sizes, Index memory)
    : executor_(executor), cells_{0, cells}, locks_(key_bytes, Buckets::for_sharing(executor, cells)) {
  const Index spare_keys = (memory / cells - bytes_a_cell(sizes, key_bytes)) / key_bytes / std::ssize(sizes);
  for (Tail::Size& size : sizes) {
    size.room += std::clamp<Index>(spare_keys, 0, size.depth);
    tails_.emplace_back(key_bytes, cells, size);
    packed_bytes_a_cell_ += size.packed_bytes_a_cell(key_bytes);
  }
}

void Tails::add(Worker& worker, const KeyBlock& block) {
  locks_.for_each_part(worker, block, [&](Index /*bucket*/, const KeyBlock& part) {
    for (Tail& tail : tails_) tail.add(part);
  });
}

Tails::Packed Tails::pack(Range cells) {
  Packed packed;
  for (Tail& tail : tails_) packed.push_back(tail.pack(cells.begin, cells.end));
  return packed;
}

void Tails::absorb(Range cells, const Packed& packed) {
  for (std::size_t i = 0; i < packed.size(); ++i) tails_.at(i).absorb(cells.begin, packed[i]);
}

std::string Tails::save() {
  std::vector<std::string> to_each(executor_.world().size());
  to_each.front() = to_bytes(pack(cells_));
  return to_bytes(executor_.world().exchange(std::move(to_each)));
}

void Tails::restore(std::string saved) {
  if (!executor_.world().is_root()) return;
  for (std::string& of_rank : from_bytes<std::vector<std::string>>(std::move(saved)))
    absorb(cells_, from_bytes<Packed>(std::move(of_rank)));
}

// Rank r takes every piece of a round whose number leaves the remainder r. This returns what each rank had of those.
std::vector<std::vector<Tails::Packed>> Tails::exchange(Range round, Index piece_cells) {
  World& world = executor_.world();
  const int ranks = world.size();
  if (ranks == 1) return {};
  const Timed timed(executor_.seconds().combine);
  const Index pieces = round.pieces(piece_cells);
  std::vector sent(ranks, std::vector<Packed>(ceil_div(pieces, ranks)));
  executor_.for_all(pieces, [&](Worker&, Index i) {
    if (i % ranks != world.rank()) sent[i % ranks][i / ranks] = pack(round.piece(i, piece_cells));
  });
  std::vector<std::string> to_each;
  to_each.reserve(sent.size());
  for (std::vector<Packed>& packed : sent) to_each.push_back(to_bytes(std::exchange(packed, {})));
  std::vector<std::vector<Packed>> received;
  for (std::string& bytes : world.exchange(std::move(to_each)))
    received.push_back(from_bytes<std::vector<Packed>>(std::move(bytes)));
  return received;
}

void Tails::select(const std::vector<double>& fractions, const KeptKeys::Store& store) {
  const World& world = executor_.world();
  const Index quantiles = std::ssize(fractions);
  const Index all_workers = world.size() * executor_.budget().workers;
  // A worker's memory takes a piece from every rank, in the few copies that sending it makes.
  const Index fitting = executor_.budget().worker_bytes / 4 / (world.size() * packed_bytes_a_cell_ + 8 * quantiles);
  const Index piece_cells = std::clamp<Index>(fitting, 1, cells_.pieces(all_workers));
  const Index step = world.size() == 1 ? cells_.size() : all_workers * piece_cells;
  for (Index i = 0; i < cells_.pieces(step); ++i) {
    const Range round = cells_.piece(i, step);
    const auto received = exchange(round, piece_cells);
    executor_.for_all(ceil_div(round.pieces(piece_cells) - world.rank(), world.size()),
                      [&](Worker& worker, Index place) {
                        const Range cells = round.piece(place * world.size() + world.rank(), piece_cells);
                        for (const std::vector<Packed>& of_rank : received) absorb(cells, of_rank[place]);
                        auto* results = worker.scratch<double>(Slot::results, cells.size() * (quantiles + 1));
                        auto* counts = reinterpret_cast<std::int64_t*>(results + cells.size() * quantiles);
                        for (Index number = 0; number < quantiles; ++number) {
                          const double fraction = fractions[number];
                          std::ranges::find(tails_, Tail::Size::takes_high(fraction), &Tail::is_high)
                              ->select(cells.begin, cells.end, fraction, results + number * cells.size(), counts);
                        }
                        store(worker, cells, results, counts);
                      });
  }
}

}  // namespace shardrun::quantile
