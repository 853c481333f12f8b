#include "ops/reduce/quantile/search.hpp"

namespace shardrun::quantile {
namespace {

// Every pass gets at least 2^least_bits bins, which bounds the number of passes.
constexpr int least_bits = 5;
constexpr int most_bits = 16;
// With this many, the first pass need not know the extremes to make good use of its bins.
constexpr int least_blind_bits = 14;
// Workers count apart if that leaves them this many, and takes each no more than these bytes.
constexpr int least_private_bits = 8;
constexpr Index most_private_bytes = Index{32} << 20;

// Counters stay below half their range, so that words never overflow when they are added.
Binning binning_for(Index most_count, int bits) {
  return {.bits = bits, .counter_shift = most_count < (1 << 15) ? 2 : most_count < (Index{1} << 31) ? 1 : 0};
}

Index bytes_of_bracket(Binning binning) { return 8 * (binning.words() + 2); }

// Of a cell's brackets while one becomes many, and of its bucket's number.
Index bytes_of_cell(Index quantiles) { return (quantiles + 1) * Index{sizeof(Bracket)} + 2; }

// What one pass has found in a bracket.
template <class K>
class Findings {
 public:
  Findings(const Bracket& bracket, Binning binning, const std::int64_t* counts, const std::int64_t* extremes)
      : bracket_(bracket), binning_(binning), counts_(counts), least_(extremes[0]), greatest_(~extremes[1]) {}

  // After the first pass, which counts every key.
  Bracket whole() const {
    Index total = 0;
    for (Index bin = 0; bin < binning_.bins(); ++bin) total += binning_.count_in(counts_, bin);
    return Bracket::around<K>(least_, greatest_, total);
  }

  Bracket narrowed(double fraction, Index total) const {
    if (bracket_.has_gap() || least_ == greatest_) return Bracket::settled(greatest_, least_, total);
    const auto position = Position::of(fraction, total);
    Index bin = 0;
    Index below = bracket_.below;
    for (; below + count_in(bin) <= position.rank; ++bin) below += count_in(bin);
    Bracket next{.low = first_key(bin), .high = last_key(bin), .below = below, .count = count_in(bin), .total = total};
    if (!position.has_next || position.rank + 1 < below + next.count)
      return next.low == next.high ? Bracket::settled(next.low, next.high, total) : next;
    for (++bin; count_in(bin) == 0;) ++bin;
    next.gap = std::exchange(next.high, last_key(bin));
    next.count += count_in(bin);
    return next.low == next.gap && first_key(bin) == next.high ? Bracket::settled(next.low, next.high, total) : next;
  }

 private:
  Index count_in(Index bin) const { return binning_.count_in(counts_, bin); }

  // Both are of a bin that holds a key, and lie between the extremes.
  std::int64_t last_key(Index bin) const { return first_key(bin + 1) - 1; }
  std::int64_t first_key(Index bin) const {
    const BinOfKey<K> bin_of(bracket_, binning_);
    std::int64_t low = least_;
    for (std::int64_t high = greatest_ + 1; low < high;) {
      const std::int64_t key = middle(low, high);
      if (bin_of(static_cast<K>(key)) < bin) {
        low = key + 1;
      } else {
        high = key;
      }
    }
    return low;
  }

  Bracket bracket_;
  Binning binning_;
  const std::int64_t* counts_;
  std::int64_t least_;
  std::int64_t greatest_;
};

}  // namespace

Search Search::start(Index key_bytes, Index cells, Index longest) {
  return with_key(key_bytes, [&]<class K>(K) {
    const Bracket any{.low = key_of(static_cast<FloatOf<K>>(-infinity)), .high = nan_key<K>, .count = longest};
    return Search{.cells = cells, .brackets = std::vector(cells, any)};
  });
}

Index Search::most_cells(Index longest, Index quantiles, Index memory) {
  return memory / (bytes_of_cell(quantiles) + quantiles * bytes_of_bracket(binning_for(longest, least_bits)));
}

CountingPass::CountingPass(Executor& executor, Index key_bytes, Search& search, const std::vector<double>& fractions,
                           Index memory)
    : executor_(executor),
      key_bytes_(key_bytes),
      search_(search),
      fractions_(fractions),
      brackets_(executor.lead().backend(), search) {
  const bool are_private = choose_bins(memory - search.cells * bytes_of_cell(std::ssize(fractions)));
  counts_.emplace(executor, count_words(), 2 * std::ssize(search.brackets), are_private);
  if (executor.on_gpu() || are_private || executor.budget().workers == 1) return;
  locks_.emplace(key_bytes, Buckets::for_sharing(executor, search.cells));
}

bool CountingPass::choose_bins(Index memory) {
  const Index most_count = std::ranges::max(search_.brackets, {}, &Bracket::count).count;
  const int wanted = std::clamp(bit_width(most_count) - 3, least_bits, most_bits);
  const auto bits_within = [&](Index bytes) {
    int bits = wanted;
    while (bits > 0 && bytes_of_bracket(binning_for(most_count, bits)) > bytes / std::ssize(search_.brackets)) --bits;
    return bits;
  };
  const Index workers = executor_.budget().workers;
  const int private_bits = bits_within(std::min(memory / workers, most_private_bytes));
  const bool are_private = !executor_.on_gpu() && private_bits >= std::min(wanted, least_private_bits);
  const int bits = are_private ? private_bits : std::max(bits_within(memory), least_bits);
  binning_ = binning_for(most_count, search_.stage == Search::Stage::unread && bits < least_blind_bits ? 0 : bits);
  binning_.may_be_linear = search_.stage == Search::Stage::shared;
  return are_private;
}

void CountingPass::add(Worker& worker, const KeyBlock& block) {
  std::int64_t* counts = counts_->of(worker);
  const auto count = [&](Index /*bucket*/, const KeyBlock& part) {
    worker.backend().run(
        OverBlock<CountInBins>{key_bytes_, part, {brackets_.view(), binning_, counts, counts + count_words()}});
  };
  locks_ ? locks_->for_each_part(worker, block, count) : count(0, block);
}

void CountingPass::narrow() {
  const std::int64_t* counts = counts_->combine();
  std::vector<std::int64_t> on_host;
  if (executor_.on_gpu()) {
    on_host = copy_to_host(executor_.lead().backend(), counts, counts_->bytes() / 8);
    counts = on_host.data();
  }
  const Index per_cell = search_.per_cell();
  const Index next_per_cell = binning_.bits == 0 ? 1 : std::ssize(fractions_);
  std::vector<Bracket> more(next_per_cell > per_cell ? search_.cells * next_per_cell : 0);
  Bracket* next = more.empty() ? search_.brackets.data() : more.data();
  const auto narrow_one = [&]<class K>(K, Index at, double fraction) {
    const Bracket& bracket = search_.brackets[at];
    const Findings<K> found(bracket, binning_, counts + at * binning_.words(), counts + count_words() + 2 * at);
    const Bracket known = search_.stage == Search::Stage::unread ? found.whole() : bracket;
    return known.is_settled() || binning_.bits == 0 ? known : found.narrowed(fraction, known.total);
  };
  const Range all{0, search_.cells * next_per_cell};
  const Index step = ceil_div(1 << 18, binning_.bins() + 64);
  executor_.for_all(all.pieces(step), [&](Worker&, Index piece) {
    for (Index i = all.piece(piece, step).begin; i < all.piece(piece, step).end; ++i) {
      const Index at = i / (next_per_cell / per_cell);
      next[i] = with_key(key_bytes_, [&](auto key) { return narrow_one(key, at, fractions_[i % next_per_cell]); });
    }
  });
  if (!more.empty()) search_.brackets = std::move(more);
  search_.stage = binning_.bits == 0 ? Search::Stage::shared : Search::Stage::separate;
}

}  // namespace shardrun::quantile
