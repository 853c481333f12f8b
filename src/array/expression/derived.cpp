#include "array/expression/derived.hpp"

#include <fmt/ranges.h>

#include "core/strided_copy.hpp"

namespace shardrun::expression {

Derived::Derived(std::string name, Schema schema, const std::string& identity) : Source(std::move(name)) {
  schema_ = std::move(schema);
  key_ = digest_of(fmt::format("{}\n({}) {} {}", identity, fmt::join(schema_.shape, ","), name_of(packing().type()),
                               packing().missing().declared));
}

void Derived::read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const {
  const Index columns = schema_.columns();
  deliver({.packing = packing(),
           .columns = columns,
           .chunk_span = 1,  // so that no column is computed, and perhaps refused, only to be passed over
           .read = [&](const Region& region, void* to) { fill(region, static_cast<std::byte*>(to)); },
           .describe = [&](Index element) { return describe(element / columns, element % columns); }},
          rows, runs, form, destination);
}

std::string Derived::describe(Index row, Index column) const {
  return fmt::format("{} at {}", name_, describe_place(schema_.shape, row * schema_.columns() + column));
}

Held::Held(std::shared_ptr<const Derived> whole)
    : Derived(whole->name(), whole->schema(), whole->key()), whole_(std::move(whole)) {
  hints_.is_in_memory = true;
}

const std::byte* Held::values() const {
  const std::scoped_lock held(mutex_);
  if (values_.data() != nullptr) return values_.data();
  // In pieces, which bounds the memory for the whole's own operands.
  constexpr Index step = 1 << 18;
  Buffer made = Buffer::host(std::max<Index>(bytes_for(*whole_), 1));
  const Range all{0, count_of(schema_.shape)};
  for (Index i = 0; i < all.pieces(step); ++i)
    whole_->fill(Region::flat(all.piece(i, step)), made.data() + i * step * size_of(packing().type()));
  values_ = std::move(made);
  return values_.data();
}

void Held::fill(const Region& region, std::byte* to) const {
  const Index bytes = size_of(packing().type());
  const std::byte* from = values();
  region.for_each_run(
      [&](Range run, Index offset) { std::memcpy(to + offset * bytes, from + run.begin * bytes, run.size() * bytes); });
}

void Numbered::fill(const Region& region, std::byte* to) const {
  region.for_each_piece(piece_values, [&](const Region& piece, Index before) {
    piece.for_each_run([&](Range run, Index offset) {
      store_numbers(numbers_(run), packing(), to + (before + offset) * size_of(packing().type()), name_);
    });
  });
}

std::vector<Index> Numbered::shard_bounds() const {
  return sharded_ == nullptr ? std::vector<Index>{} : sharded_->shard_bounds();
}

void Numbered::borrow_rows(Index count) const {
  if (sharded_ != nullptr) sharded_->borrow_rows(count);
}

Reshaped::Reshaped(std::shared_ptr<const Source> whole, Schema axes) : Source(whole->name()), whole_(std::move(whole)) {
  schema_ = std::move(axes);
  schema_.packings = whole_->schema().packings;
  schema_.units = whole_->schema().units;
  key_ = whole_->key();
  hints_ = whole_->hints();
  hints_.chunk_shape.clear();
}

}  // namespace shardrun::expression
