// Sources whose values are made from those of others. Whoever opened the others answers for their files, so these add
// nothing to a fingerprint or a summary.
#pragma once

#include <mutex>

#include "array/input.hpp"
#include "kernels/buffer.hpp"

namespace shardrun::expression {

// It has one packing, in whose type and with whose mark it makes any region of its values.
class Derived : public Source {
 public:
  const Packing& packing() const { return schema_.packings.front(); }
  // Threads may call at once.
  virtual void fill(const Region& region, std::byte* to) const = 0;

  void read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const final;
  std::string describe(Index row, Index column) const override;
  ReadNotes notes(Range /*rows*/) const final { return {}; }
  void add_to(Fingerprint& /*fingerprint*/) const final {}

 protected:
  // Sources with the same `identity` have the same values.
  Derived(std::string name, Schema schema, const std::string& identity);
};

// Another one, which is made in memory when it is first read.
class Held final : public Derived {
 public:
  explicit Held(std::shared_ptr<const Derived> whole);

  static Index bytes_for(const Derived& whole) {
    return count_of(whole.schema().shape) * size_of(whole.packing().type());
  }

  const std::byte* values() const;
  void fill(const Region& region, std::byte* to) const override;
  InPlace in_place(Range elements) const override { return {values() + elements.begin * size_of(packing().type())}; }
  std::string describe(Index row, Index column) const override { return whole_->describe(row, column); }

 private:
  std::shared_ptr<const Derived> whole_;
  mutable std::mutex mutex_;
  mutable Buffer values_;
};

// Numbers that a function gives, such as a coordinate or the month of each time. NaN stands for a missing one.
class Numbered final : public Derived {
 public:
  using Numbers = std::function<std::vector<long double>(Range elements)>;

  // `sharded` is the source whose shards it follows, if any.
  Numbered(std::string name, Schema schema, const std::string& identity, Numbers numbers,
           const Source* sharded = nullptr)
      : Derived(std::move(name), std::move(schema), identity), numbers_(std::move(numbers)), sharded_(sharded) {}

  void fill(const Region& region, std::byte* to) const override;
  std::vector<Index> shard_bounds() const override;
  void borrow_rows(Index count) const override;

 private:
  Numbers numbers_;
  const Source* sharded_;
};

// The same rows and columns under a shape that differs only in axes of length one. It reads as fast as the whole.
class Reshaped final : public Source {
 public:
  Reshaped(std::shared_ptr<const Source> whole, Schema axes);

  void read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const override {
    whole_->read(rows, runs, form, destination);
  }
  InPlace in_place(Range elements) const override { return whole_->in_place(elements); }
  std::optional<GpuArray> on_gpu() const override { return whole_->on_gpu(); }
  std::string describe(Index row, Index column) const override { return whole_->describe(row, column); }
  ReadNotes notes(Range rows) const override { return whole_->notes(rows); }
  void add_to(Fingerprint& /*fingerprint*/) const override {}
  std::vector<Index> shard_bounds() const override { return whole_->shard_bounds(); }
  void borrow_rows(Index count) const override { whole_->borrow_rows(count); }

 private:
  std::shared_ptr<const Source> whole_;
};

}  // namespace shardrun::expression
