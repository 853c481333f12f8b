#include "ops/histogram/counting.hpp"

#include <cereal/types/array.hpp>

#include "core/bytes.hpp"
#include "core/text.hpp"
#include "engine/totals.hpp"
#include "kernels/histogram_bins.hpp"
#include "kernels/quantile/tiles.hpp"

namespace shardrun::histogram {
namespace {

constexpr int cells_slot = 120;
constexpr int weights_slot = 121;

// What the finished passes and boxes have found. It is the journal's model, and so a format of checkpoints.
struct Findings {
  std::array<std::int64_t, 2> range{no_index, no_index};  // as FindRange leaves it
  std::array<std::int64_t, extra_slots> outside{};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(range, outside);
  }
};

class Record {
 public:
  explicit Record(Journal& journal) : model_(journal.model) {}

  Findings findings() const { return model_.empty() ? Findings{} : from_bytes<Findings>(model_); }

  void change(const std::function<void(Findings&)>& how) {
    Findings changed = findings();
    how(changed);
    model_ = to_bytes(changed);
  }

 private:
  std::string& model_;
};

// Leaves out the cells from `most` on.
Samples samples_of(Worker& worker, const cells::CellTile& tile, Index most, bool is_one_cell) {
  if (is_one_cell && tile.groups == nullptr && tile.weights == nullptr) return {tile.values};
  auto* numbers = worker.scratch<std::int32_t>(cells_slot, tile.values.size());
  auto* weights = tile.weights == nullptr ? nullptr : worker.scratch<double>(weights_slot, tile.values.size());
  worker.backend().run(quantile::NumberCells{tile, most, numbers, weights});
  return {tile.values, numbers, weights};
}

// The least and greatest finite values, of all cells together.
class RangeFinder final : public cells::Aggregate {
 public:
  RangeFinder(Executor& executor, Type type, bool takes_only_positive, Record& record)
      : executor_(executor), type_(type), takes_only_positive_(takes_only_positive), record_(record) {}

  Type value_type() const override { return type_; }
  Index cells_that_fit() const override { return cells::most_box_cells; }

  void begin(const cells::CellBox& box, const std::string& saved) override {
    cells_ = box.size();
    range_.emplace(executor_, 0, 2, true).restore(saved);
  }

  void add(Worker& worker, const cells::CellTile& tile) override {
    worker.backend().run(FindRange{samples_of(worker, tile, cells_, true), takes_only_positive_, range_->of(worker)});
  }

  std::string save() override { return range_->save(); }

  std::optional<Index> end_read() override {
    const std::vector found = copy_to_host(executor_.lead().backend(), range_->combine(), 2);
    record_.change([&](Findings& findings) {
      for (int i = 0; i < 2; ++i) findings.range[i] = std::min(findings.range[i], found[i]);
    });
    return cells_;
  }

 private:
  Executor& executor_;
  Type type_;
  bool takes_only_positive_;
  Record& record_;
  Index cells_ = 0;
  std::optional<Totals> range_;
};

// Enough for any exact sum of the weights.
Window limbs_for(const Input* weights) {
  if (weights == nullptr) return {0, 1};
  if (!is_float(weights->type())) return Window::covering(0, 65, 63);
  return weights->type() == Type::f64 ? sum_window : Window::covering(-149, 128, 63);
}

Index bytes_of_cell(Index bins, const cells::Reduction& reduction) {
  return 8 * (bins + extra_slots) * limbs_for(reduction.weights).count;
}

// The rest is for the edges and their thresholds, and for the copies that a checkpoint makes.
Index memory_for_table(const Executor& executor, Index bins) {
  return (cells::aggregate_bytes(executor) - 24 * bins) / 4;
}

class Counter final : public cells::Aggregate {
 public:
  Counter(Executor& executor, const cells::Reduction& reduction, const Bins& bins, const Target& target, Record& record)
      : executor_(executor),
        reduction_(reduction),
        bins_(bins),
        target_(target),
        record_(record),
        table_{
            .slots = bins.slots(), .limbs = limbs_for(reduction.weights), .has_weights = reduction.weights != nullptr} {
  }

  Type value_type() const override { return float_kernel_type(reduction_.data.type()); }
  Index cells_that_fit() const override {
    return std::clamp<Index>(memory_for_table(executor_, bins_.count) / bytes_of_cell(bins_.count, reduction_), 1,
                             cells::most_box_cells);
  }

  void begin(const cells::CellBox& box, const std::string& saved) override {
    // Workers that count apart gain little on tables that outgrow their caches.
    constexpr Index most_private_bytes = Index{16} << 20;
    box_ = box;
    table_.cells = std::min(box.size(), cells_that_fit());
    // The run that saved may have had room for more cells, or for fewer.
    if (!saved.empty())
      table_.cells = std::min(table_.cells, std::ssize(saved) / bytes_of_cell(bins_.count, reduction_));
    const Index workers = executor_.budget().workers;
    const bool are_private =
        8 * table_.size() <= std::min(most_private_bytes, memory_for_table(executor_, bins_.count) / workers);
    table_.is_shared = !are_private && workers > 1;
    totals_.emplace(executor_, table_.size(), 0, are_private)
        .restore(std::string_view(saved).substr(0, 8 * table_.size()));
  }

  void add(Worker& worker, const cells::CellTile& tile) override {
    Table table = table_;
    table.words = totals_->of(worker);
    worker.backend().run(Fill{samples_of(worker, tile, table.cells, box_.size() == 1), bins_, table});
  }

  std::string save() override { return totals_->save(); }

  std::optional<Index> end_read() override {
    table_.words = totals_->combine();
    Totals outside(executor_, extra_slots, 0, true);
    const Range mine = Range{0, table_.cells}.share(executor_.world().rank(), executor_.world().size());
    const Index step = std::max<Index>(1, executor_.budget().tile_elements(8, 16) / bins_.count);
    executor_.for_all(mine.pieces(step), [&](Worker& worker, Index i) {
      box_.for_each_region(mine.piece(i, step), reduction_.kept_count(),
                           [&](const Region& cells, Index first) { write(worker, cells, first, outside.of(worker)); });
    });
    const std::vector found = copy_to_host(executor_.lead().backend(), outside.combine(), extra_slots);
    record_.change([&](Findings& findings) {
      std::ranges::transform(findings.outside, found, findings.outside.begin(), std::plus());
    });
    totals_.reset();
    return table_.cells;
  }

 private:
  void write(Worker& worker, const Region& cells, Index first, std::int64_t* outside) const {
    Table some = table_;
    some.words = table_.at(first, 0);
    some.cells = cells.size();
    const Index bins = bins_.count;
    const Region region{cells.first * bins, cells.rows, cells.columns * bins, cells.stride * bins};
    worker.backend().run(Finish{some, worker.output(target_, region.size()), outside});
    worker.store({&target_, 1}, region);
  }

  Executor& executor_;
  const cells::Reduction& reduction_;
  Bins bins_;
  const Target& target_;
  Record& record_;
  cells::CellBox box_;
  Table table_;  // of the box's first cells; the others come again
  std::optional<Totals> totals_;
};

}  // namespace

void require_room_for(Index bins, const Executor& executor, const cells::Reduction& reduction) {
  const Index needed = bytes_of_cell(bins, reduction);
  if (needed <= memory_for_table(executor, bins)) return;
  throw bad_input("{} bins take {} of memory; give fewer --bins, or more {}", bins,
                  size_text(static_cast<double>(4 * needed + 24 * bins)),
                  executor.on_gpu() ? "--memory and --gpu-memory" : "--memory");
}

std::optional<Interval> find_range(Executor& executor, Journal& journal, const cells::Reduction& reduction,
                                   bool takes_only_positive) {
  cells::Reduction whole = reduction;
  whole.is_reduced.assign(whole.is_reduced.size(), true);
  Record record(journal);
  RangeFinder finder(executor, float_kernel_type(reduction.data.type()), takes_only_positive, record);
  cells::walk(executor, journal, whole, finder);
  const auto [least, negated_greatest] = record.findings().range;
  if (least == no_index) return {};
  return Interval{value_of_key<double>(least), value_of_key<double>(~negated_greatest)};
}

Outside write_counts(Executor& executor, Journal& journal, const cells::Reduction& reduction,
                     const std::vector<double>& edges, bool is_logarithmic, const Target& counts) {
  const DeviceBins bins(executor.lead().backend(), edges, is_logarithmic, float_kernel_type(reduction.data.type()));
  Record record(journal);
  Counter counter(executor, reduction, bins.view(), counts, record);
  cells::walk(executor, journal, reduction, counter);
  const auto outside = record.findings().outside;
  return {.below = outside[0],
          .above = outside[Beyond::above],
          .nan = outside[Beyond::nan],
          .missing = outside[Beyond::missing]};
}

}  // namespace shardrun::histogram
