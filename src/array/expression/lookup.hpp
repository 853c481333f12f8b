// The result of a --by, spread back over the data: each key stands for the row of its group.
#pragma once

#include "array/expression/derived.hpp"

namespace shardrun::expression {

// Its axes are those of the keys, and then the table's others. A key that is missing, or has no group, gives missing
// values.
class Lookup final : public Derived {
 public:
  // `groups` has the key of each row of the table, and no two are equal. The table has a mark for missing values.
  Lookup(Schema axes, std::shared_ptr<const Derived> table, std::vector<long double> groups,
         std::shared_ptr<const Input> keys);

  void fill(const Region& region, std::byte* to) const override;
  std::vector<Index> shard_bounds() const override { return keys_->shard_bounds(); }
  void borrow_rows(Index count) const override { keys_->borrow_rows(count); }

 private:
  std::optional<Index> place_of(long double key) const;

  std::shared_ptr<const Derived> table_;
  std::vector<long double> groups_;  // in rising order
  std::vector<Index> rows_;          // of each of them; empty if the table has that order
  std::shared_ptr<const Input> keys_;
};

}  // namespace shardrun::expression
