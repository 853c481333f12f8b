#include "engine/cells/key_set.hpp"

#include "core/bytes.hpp"

namespace shardrun::cells {
namespace {

constexpr int table_part_bits = 6;
constexpr int recent_bits = 12;

// Fibonacci hashing, whose high bits are the good ones.
std::uint64_t hash_of(std::int64_t key) {
  const auto bits = static_cast<std::uint64_t>(key);
  return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
}

}  // namespace

KeySet::KeySet(Executor& executor, std::int64_t typical, Index bits)
    : executor_(executor),
      first_(
          static_cast<std::int64_t>(std::clamp<Int128>(Int128{typical} - bits / 4, INT64_MIN, INT64_MAX - bits - 64))),
      bits_(round_up(bits, 64)),
      by_worker_(executor.workers().size()),
      table_(1 << table_part_bits) {}

void KeySet::add(const Worker& worker, std::span<const std::int64_t> keys) {
  Marks& marks = by_worker_[worker.number()];
  if (marks.bitmap.bytes() == 0) {
    // Pages that no key touches then take no memory.
    marks.bitmap = {std::calloc(bits_ / 8, 1), static_cast<Index>(bits_ / 8), std::free};
    if (marks.bitmap.data() == nullptr) throw std::bad_alloc();
    marks.recent.assign(1 << recent_bits, first_);
    marks.outside.resize(table_.size());
  }
  auto* const bitmap = marks.bitmap.data<std::uint64_t>();
  const auto first = static_cast<std::uint64_t>(first_);
  const std::uint64_t bits = bits_;
  for (const std::int64_t key : keys) {
    if (const std::uint64_t bit = static_cast<std::uint64_t>(key) - first; bit < bits) {
      if ((bitmap[bit / 64] >> bit % 64 & 1) != 0) continue;
      bitmap[bit / 64] |= std::uint64_t{1} << bit % 64;
      const auto word = static_cast<Index>(bit / 64);
      marks.words = {std::min(marks.words.begin, word), std::max(marks.words.end, word + 1)};
    } else if (const std::uint64_t hash = hash_of(key);
               std::exchange(marks.recent[hash >> (64 - recent_bits)], key) != key) {
      marks.outside[hash >> (64 - table_part_bits)].push_back(key);
    }
  }
  for (std::size_t i = 0; i < table_.size(); ++i) {
    const std::size_t part = (i + 4 * worker.number()) % table_.size();
    if (marks.outside[part].empty()) continue;
    const std::scoped_lock held(table_[part].mutex);
    insert(table_[part], marks.outside[part]);
    marks.outside[part].clear();
  }
}

bool KeySet::has_all(const Worker& worker, std::int64_t least, std::int64_t greatest) const {
  const auto* bitmap = by_worker_[worker.number()].bitmap.data<std::uint64_t>();
  const std::uint64_t first = bits_of(least) - bits_of(first_);
  const std::uint64_t last = bits_of(greatest) - bits_of(first_);
  if (bitmap == nullptr || first > last || last >= bits_) return false;
  for (std::uint64_t word = first / 64; word <= last / 64; ++word) {
    const std::uint64_t below = word == first / 64 ? (std::uint64_t{1} << first % 64) - 1 : 0;
    const std::uint64_t above = word == last / 64 ? ~std::uint64_t{1} << last % 64 : 0;
    if (~(bitmap[word] | below | above) != 0) return false;
  }
  return true;
}

void KeySet::insert(TablePart& part, std::span<const std::int64_t> keys) const {
  if (const std::size_t most = part.used + keys.size(); 4 * most > 3 * part.places.size()) {
    auto old = std::exchange(part.places, std::vector<std::int64_t>(std::bit_ceil(2 * most), first_));
    std::erase(old, first_);
    part.used = 0;
    insert(part, old);
  }
  const std::size_t mask = part.places.size() - 1;
  const int shift = 64 - std::popcount(mask);
  for (const std::int64_t key : keys) {
    std::size_t at = hash_of(key) << table_part_bits >> shift;
    while (part.places[at] != key && part.places[at] != first_) at = (at + 1) & mask;
    if (std::exchange(part.places[at], key) != key) ++part.used;
  }
}

std::vector<std::int64_t> KeySet::take_marked() {
  std::array<std::int64_t, 2> bounds{no_index, 0};
  for (const Marks& marks : by_worker_)
    bounds = {std::min(bounds[0], marks.words.begin), std::min(bounds[1], -marks.words.end)};
  executor_.world().combine(bounds, Combine::min);
  std::vector<std::int64_t> words(std::max<Index>(-bounds[1] - bounds[0], 0));
  for (Marks& marks : by_worker_) {
    for (Index i = marks.words.begin; i < marks.words.end; ++i)
      words[i - bounds[0]] |= marks.bitmap.data<std::int64_t>()[i];
    marks = {};
  }
  executor_.world().combine(words, Combine::bit_or, Cargo::payload);
  std::vector<std::int64_t> keys;
  keys.reserve(std::transform_reduce(words.begin(), words.end(), Index{0}, std::plus(), std::popcount<std::uint64_t>));
  for (Index i = 0; i < std::ssize(words); ++i) {
    for (auto word = static_cast<std::uint64_t>(words[i]); word != 0; word &= word - 1)
      keys.push_back(first_ + 64 * (bounds[0] + i) + std::countr_zero(word));
  }
  return keys;
}

// Each key goes to one rank first, so that what the ranks gather holds it once.
std::vector<std::int64_t> KeySet::take_table() {
  using Keys = std::vector<std::int64_t>;
  World& world = executor_.world();
  const auto sorted_union = [](std::vector<std::string> parts) {
    Keys all;
    for (std::string& part : parts) std::ranges::copy(from_bytes<Keys>(std::move(part)), std::back_inserter(all));
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    return all;
  };
  std::vector<Keys> for_rank(world.size());
  for (TablePart& part : table_) {
    for (const std::int64_t key : std::exchange(part.places, {})) {
      if (key != first_) for_rank[(hash_of(key) >> 32) % world.size()].push_back(key);
    }
  }
  if (world.size() == 1) {
    std::ranges::sort(for_rank.front());
    return std::move(for_rank.front());
  }
  std::vector<std::string> sent;
  sent.reserve(for_rank.size());
  for (Keys& keys : for_rank) sent.push_back(to_bytes(std::exchange(keys, {})));
  return sorted_union(world.gather_texts(to_bytes(sorted_union(world.exchange(std::move(sent))))));
}

std::vector<std::int64_t> KeySet::take() {
  const std::vector<std::int64_t> outside = take_table();
  std::vector<std::int64_t> keys = take_marked();
  const auto above = std::ranges::upper_bound(outside, first_);
  keys.insert(keys.begin(), outside.begin(), above);
  keys.insert(keys.end(), above, outside.end());
  return keys;
}

}  // namespace shardrun::cells
