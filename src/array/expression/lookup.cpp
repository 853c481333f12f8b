#include "array/expression/lookup.hpp"

#include <numeric>

#include "core/strided_copy.hpp"

namespace shardrun::expression {
namespace {

Schema with_values_of(const Source& table, Schema axes) {
  axes.packings = table.schema().packings;
  axes.units = table.schema().units;
  return axes;
}

}  // namespace

Lookup::Lookup(Schema axes, std::shared_ptr<const Derived> table, std::vector<long double> groups,
               std::shared_ptr<const Input> keys)
    : Derived(table->name(), with_values_of(*table, std::move(axes)), table->key() + keys->key()),
      table_(std::move(table)),
      groups_(std::move(groups)),
      keys_(std::move(keys)) {
  hints_.is_in_memory = keys_->is_in_memory();
  if (std::ranges::is_sorted(groups_)) return;
  rows_.resize(groups_.size());
  std::iota(rows_.begin(), rows_.end(), 0);
  std::ranges::sort(rows_, {}, [&](Index row) { return groups_[row]; });
  std::ranges::sort(groups_);
}

std::optional<Index> Lookup::place_of(long double key) const {
  // Keys mostly count up one by one, as months and labels do.
  const double guess = groups_.empty() ? -1 : static_cast<double>(key - groups_.front());
  if (guess >= 0 && guess < static_cast<double>(groups_.size()) && groups_[static_cast<Index>(guess)] == key)
    return static_cast<Index>(guess);
  const auto found = std::ranges::lower_bound(groups_, key);
  if (found == groups_.end() || *found != key) return {};
  return found - groups_.begin();
}

void Lookup::fill(const Region& region, std::byte* to) const {
  const Index width = table_->schema().columns();
  const Index bytes = size_of(packing().type());
  const auto* held = dynamic_cast<const Held*>(table_.get());
  const std::byte* in_memory = held == nullptr ? nullptr : held->values();
  region.for_each_run([&](Range run, Index offset) {
    const Range all_keys{run.begin / width, ceil_div(run.end, width)};
    for (Index i = 0; i < all_keys.pieces(piece_values); ++i) {
      Index number = all_keys.piece(i, piece_values).begin;
      for (const long double key : keys_->read_numbers(Region::flat(all_keys.piece(i, piece_values)))) {
        const Range part = run.overlap({number * width, (number + 1) * width});
        std::byte* place = to + (offset + part.begin - run.begin) * bytes;
        auto row = place_of(key);
        if (row && !rows_.empty()) row = rows_[*row];
        const Range in_table = part.shifted((row.value_or(0) - number++) * width);
        if (!row) {
          packing().mark_missing(place, part.size());
        } else if (in_memory != nullptr) {
          std::memcpy(place, in_memory + in_table.begin * bytes, part.size() * bytes);
        } else {
          table_->fill(Region::flat(in_table), place);
        }
      }
    }
  });
}

}  // namespace shardrun::expression
