#include "ops/reduce/quantile/quantiles.hpp"

#include <charconv>

#include "core/bytes.hpp"
#include "ops/common/values.hpp"
#include "ops/reduce/quantile/kept_keys.hpp"
#include "ops/reduce/quantile/search.hpp"
#include "ops/reduce/quantile/strategy.hpp"

namespace shardrun {
namespace quantile {
namespace {

// One thread selects among a cell's candidates, so a bracket with more is counted again.
constexpr Index most_candidates = (Index{1} << 18) - 1;

// This is a format of checkpoints.
struct SavedBox {
  static constexpr int keeping = -1;
  static constexpr int keeping_tails = -2;

  Index cells = 0;                  // the first of the box, which are being worked on; none to start over
  std::optional<Search> search;     // none if all the values, or their tails, are being kept
  int bits = keeping;               // of the pass's bins
  std::optional<std::string> pass;  // what it has gathered, unless that was too much to save

  template <class Archive>
  void serialize(Archive& archive) {
    archive(cells, search, bits, pass);
  }
};

// The last pass over a box keeps keys and selects among them. If they would be too many, passes that count come first.
class Quantiles final : public cells::Aggregate {
 public:
  Quantiles(Executor& executor, const cells::Reduction& reduction, const std::vector<double>& fractions,
            std::span<const Target> targets, const Target* count, bool has_checkpoints)
      : executor_(executor),
        reduction_(reduction),
        fractions_(fractions),
        targets_(targets),
        count_(count),
        has_checkpoints_(has_checkpoints),
        keys_(reduction, executor.on_gpu()),
        strategy_(executor, reduction, keys_, fractions) {}

  Type value_type() const override { return keys_.value_type(); }
  Index cells_that_fit() const override { return strategy_.box_cells(); }

  void begin(const cells::CellBox& box, const std::string& saved) override {
    box_ = box;
    SavedBox before = saved.empty() ? SavedBox{} : from_bytes<SavedBox>(saved);
    const bool had_tails = before.bits == SavedBox::keeping_tails;
    const Index most_kept = had_tails ? strategy_.most_tailed() : strategy_.most_kept();
    const bool fits = before.cells > 0 && before.cells <= (before.search ? strategy_.most_searched() : most_kept);
    const bool takes_tails = fits ? had_tails : strategy_.most_tailed() > 0;
    cells_ = fits ? before.cells : std::min(box.size(), strategy_.box_cells());
    search_ = fits ? std::move(before.search) : std::nullopt;
    if (!fits && !takes_tails && cells_ > strategy_.most_kept())
      search_ = Search::start(keys_.key_bytes(), cells_, strategy_.longest());
    keys_.begin(box, cells_, strategy_.stack_memory());
    if (takes_tails) {
      tails_.emplace(executor_, keys_.key_bytes(), cells_, strategy_.tail_sizes(), strategy_.search_memory());
    } else {
      start_pass();
    }
    continues_ = fits && before.pass && before.bits == bits();
    if (!continues_) return;
    if (counting_) return counting_->counts().restore(*before.pass);
    tails_ ? tails_->restore(std::move(*before.pass)) : kept_->restore(std::move(*before.pass));
  }

  bool continues_read() const override { return continues_; }
  void add(Worker& worker, const cells::CellTile& tile) override { keys_.for_each_block(worker, tile, add_block_); }

  std::string save() override {
    // A checkpoint makes several copies of its contents on the root.
    const Index most = std::min(strategy_.search_memory() / 16, Index{1} << 30);
    if (search_ && search_->bytes() > most) return to_bytes(SavedBox{});
    keys_.drain(executor_, add_block_);
    SavedBox saved{.cells = cells_, .search = search_, .bits = bits()};
    const auto save_kept = [&](auto& kept) {
      if (executor_.world().combined(kept.bytes(), Combine::sum) <= most) saved.pass = kept.save();
    };
    if (!counting_) {
      tails_ ? save_kept(*tails_) : save_kept(*kept_);
    } else if (counting_->counts().bytes() <= most) {
      saved.pass = counting_->counts().save();
    }
    return to_bytes(saved);
  }

  std::optional<Index> end_read() override {
    keys_.drain(executor_, add_block_);
    if (counting_) {
      counting_->narrow();
      start_pass();
      if (!std::ranges::all_of(search_->brackets, &Bracket::is_settled)) return {};
    }
    const KeptKeys::Store store = std::bind_front(&Quantiles::store, this);
    tails_ ? tails_->select(fractions_, store)
           : kept_->select(fractions_, brackets_ ? brackets_->view() : Brackets{}, store);
    tails_.reset();
    kept_.reset();
    brackets_.reset();
    return cells_;
  }

 private:
  int bits() const {
    if (counting_) return counting_->bits();
    return tails_ ? SavedBox::keeping_tails : SavedBox::keeping;
  }

  void start_pass() {
    counting_.reset();
    const Index quantiles = std::ssize(fractions_);
    if (!search_) {
      const Index length = strategy_.length_for_buckets(cells_);
      kept_.emplace(
          executor_, keys_.key_bytes(), cells_, quantiles, [=](Index cell) { return cell * length; },
          strategy_.memory());
      return;
    }
    // All the candidates may lie on one rank.
    const Index memory = strategy_.memory() - search_->bytes() - 10 * cells_;
    std::vector<Index> before(cells_ + 1);
    bool are_few = search_->stage != Search::Stage::unread;
    const Bracket* bracket = search_->brackets.data();
    for (Index cell = 0, per_cell = search_->per_cell(); cell < cells_ && are_few; ++cell) {
      before[cell + 1] = before[cell];
      for (Index i = 0; i < per_cell; ++i, ++bracket) {
        before[cell + 1] += bracket->count;
        are_few &= bracket->count <= most_candidates;
      }
    }
    if (are_few && before.back() <= std::max<Index>(KeptKeys::capacity(memory, keys_.key_bytes(), true), 0)) {
      brackets_.emplace(executor_.lead().backend(), *search_);
      kept_.emplace(executor_, keys_.key_bytes(), cells_, quantiles, [&](Index cell) { return before[cell]; }, memory);
    } else {
      before = {};
      counting_.emplace(executor_, keys_.key_bytes(), *search_, fractions_, strategy_.search_memory());
    }
  }

  KeyBlock candidates_in(Worker& worker, const KeyBlock& block) const {
    Backend& backend = worker.backend();
    KeyBlock picked = scratch_block(worker, Slot::picked, keys_.key_bytes(), block.size);
    auto* count = worker.scratch<std::int64_t>(Slot::picked_count, 1);
    backend.fill(count, 0, 8);
    backend.run(OverBlock<PickCandidates>{keys_.key_bytes(), block, {brackets_->view(), picked, count}});
    picked.size = copy_to_host(backend, count, 1).front();
    return picked;
  }

  void store(Worker& worker, Range cells, const double* quantiles, const std::int64_t* counts) const {
    // A run that can continue finishes the box first, or it would have to read it again.
    if (!has_checkpoints_) executor_.world().throw_if_stopped();
    box_.for_each_region(cells, reduction_.kept_count(), [&](const Region& region, Index first) {
      const Index at = first - cells.begin;
      for (Index i = 0; i < std::ssize(targets_); ++i)
        worker.store(targets_[i], region, quantiles + i * cells.size() + at);
      if (count_ != nullptr) worker.store(*count_, region, counts + at);
    });
  }

  Executor& executor_;
  const cells::Reduction& reduction_;
  const std::vector<double>& fractions_;
  std::span<const Target> targets_;
  const Target* count_;
  bool has_checkpoints_;
  TileKeys keys_;
  Strategy strategy_;

  cells::CellBox box_;
  Index cells_ = 0;  // the first of the box; the others come again
  std::optional<Search> search_;
  // The pass is one of these three.
  std::optional<CountingPass> counting_;
  std::optional<KeptKeys> kept_;
  std::optional<Tails> tails_;
  std::optional<DeviceBrackets> brackets_;  // of the candidates that are being kept
  bool continues_ = false;                  // the pass of a checkpoint
  BlockVisit add_block_ = [this](Worker& worker, const KeyBlock& block) {
    if (counting_) return counting_->add(worker, block);
    if (tails_) return tails_->add(worker, block);
    kept_->add(worker, search_ ? candidates_in(worker, block) : block);
  };
};

}  // namespace
}  // namespace quantile

std::optional<double> parse_quantile(const std::string& name) {
  if (name == "median") return 0.5;
  if (!name.starts_with('p')) return {};
  double percent = 0;
  const char* end = name.data() + name.size();
  const auto [rest, error] = std::from_chars(name.data() + 1, end, percent, std::chars_format::fixed);
  if (error != std::errc{} || rest != end) return {};
  if (!(percent >= 0 && percent <= 100)) throw BadValue("a list whose percentiles lie from p0 to p100");
  return percent / 100;
}

void write_quantiles(Executor& executor, Journal& journal, const cells::Reduction& reduction,
                     const std::vector<double>& fractions, std::span<const Target> targets, const Target* count) {
  quantile::Quantiles quantiles(executor, reduction, fractions, targets, count, journal.has_checkpoints());
  cells::walk(executor, journal, reduction, quantiles);
}

}  // namespace shardrun
