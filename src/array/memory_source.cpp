#include "array/memory_source.hpp"

#include <fmt/ranges.h>

#include <random>

#include "core/bytes.hpp"

namespace shardrun {
namespace {

// What a rank tells the others of its array.
struct Shard {
  Shape shape;
  Type type = Type::f64;
  bool has_mask = false;
  std::uint64_t nonce = 0;  // nothing tells whether memory has changed, so no two sources count as the same

  template <class Archive>
  void serialize(Archive& archive) {
    archive(shape, type, has_mask, nonce);
  }
};

bool can_join(const Shard& one, const Shard& other) {
  return one.type == other.type && one.shape.size() == other.shape.size() &&
         (one.shape.empty() || std::equal(one.shape.begin() + 1, one.shape.end(), other.shape.begin() + 1));
}

std::uint64_t make_nonce() {
  std::random_device random;
  return std::uniform_int_distribution<std::uint64_t>()(random);
}

}  // namespace

MemorySource::MemorySource(std::string name, const CallerArray& array, const ReadOptions& options, OpenerPool ranks)
    : Source(std::move(name)), ranks_(std::move(ranks)), values_(name_, array.values) {
  const Shape& own_shape = array.values.shape;
  if (array.mask && !options.raw) {
    if (array.mask->shape != own_shape || size_of(array.mask->type) != 1)
      throw bad_input("the mask of {} does not have one byte for each value", name_);
    mask_.emplace("the mask of " + name_, *array.mask);
  }
  if (!array.dimension_names.empty() && array.dimension_names.size() != own_shape.size())
    throw bad_input("{} has {} axes, but {} dimension names", name_, own_shape.size(), array.dimension_names.size());

  std::vector<Shard> shards;
  for (std::string& bytes : ranks_.gather(to_bytes(Shard{own_shape, array.values.type, !!mask_, make_nonce()})))
    shards.push_back(from_bytes<Shard>(std::move(bytes)));
  // A shard without rows has no say in the type and the shape.
  const auto has_rows = [](const Shard& shard) { return rows_of(shard.shape) > 0; };
  const auto leading = std::ranges::any_of(shards, has_rows) ? std::ranges::find_if(shards, has_rows) : shards.begin();
  for (const Shard& shard : shards) {
    if (has_rows(shard) && !can_join(*leading, shard)) {
      throw bad_input(
          "the shards of {} must agree in type and columns, but rank {} has {} ({}) and rank {} has {} ({})", name_,
          leading - shards.begin(), name_of(leading->type), fmt::join(leading->shape, ", "), bounds_.size() - 1,
          name_of(shard.type), fmt::join(shard.shape, ", "));
    }
    is_masked_ |= shard.has_mask && (has_rows(shard) || !has_rows(*leading));
    bounds_.push_back(std::min(bounds_.back() + rows_of(shard.shape), 2 * max_elements));
  }

  key_ = fmt::format("memory {}", shards.front().nonce);
  hints_.is_in_memory = true;
  schema_.shape = leading->shape;
  if (shards.size() > 1 && schema_.shape.empty()) schema_.shape = {1};
  if (!schema_.shape.empty()) schema_.shape.front() = bounds_.back();
  schema_.packings = {Packing(leading->type, {.absent = options.missing}, options.nan == NanPolicy::skip, is_masked_)};
  schema_.units = array.units;
  std::vector<std::string> names = array.dimension_names;
  names.resize(schema_.shape.size());
  schema_.dimension_names = [names] { return names; };
}

void MemorySource::read_own(const Region& region, void* to) const {
  values_.read(region, to);
  std::vector<std::uint8_t> mask(mask_ ? region.size() : 0);
  if (mask_) mask_->read(region, mask.data());
  if (const Index at = packing().unpack(to, region.size(), mask); at != no_index)
    throw packing().overflow_at(describe_element(own_rows().begin * schema_.columns() + region.element(at)));
}

void MemorySource::read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const {
  const Index columns = schema_.columns();
  const Index bytes = size_of(packing().type());
  const Range own = own_rows();
  const Range borrowed{own.end, own.end + std::ssize(borrowed_) / (columns * bytes)};
  if (rows.begin < own.begin || rows.end > borrowed.end)
    throw failure("rank {} does not hold rows {} to {} of {}", ranks_.rank, rows.begin, rows.end - 1, name_);

  const auto deliver_from = [&](Range held, const ArrayReader& read_held) {
    const Range both = rows.overlap(held);
    if (both.size() == 0) return;
    const auto describe_held = [&](Index element) { return describe_element(held.begin * columns + element); };
    deliver({.packing = packing(), .columns = columns, .read = read_held, .describe = describe_held},
            both.shifted(-held.begin), runs, form, destination.from(both.begin - rows.begin, 0, form.type));
  };
  deliver_from(own, std::bind_front(&MemorySource::read_own, this));
  deliver_from(borrowed, [&](const Region& region, void* to) {
    MemoryReader(name_, {borrowed_.data(), packing().type(), {borrowed.size(), columns}}).read(region, to);
  });
}

InPlace MemorySource::in_place(Range elements) const {
  const Index first = own_rows().begin * schema_.columns();
  const bool is_own = elements.begin >= first && elements.end <= own_rows().end * schema_.columns();
  if (!is_own || packing().missing().declared || !values_.is_dense()) return {};
  const MemoryArray& array = values_.array();
  return {static_cast<const std::byte*>(array.data) + (elements.begin - first) * size_of(array.type), array.gpu >= 0};
}

void MemorySource::borrow_rows(Index count) const {
  const Index row_bytes = schema_.columns() * size_of(packing().type());
  const Index lent = own_rows().begin == 0 ? 0 : std::min(count, own_rows().size());
  const Buffer head = Buffer::host(std::max<Index>(lent * row_bytes, 1));
  if (lent * row_bytes > 0) read_own(Region::of_rows({0, lent}, schema_.columns()), head.data());
  const auto heads = ranks_.gather(std::string(head.data<char>(), lent * row_bytes));
  borrowed_.clear();
  for (std::size_t next = ranks_.rank + 1; next < heads.size() && own_rows().size() > 0; ++next)
    borrowed_ += heads[next].substr(0, count * row_bytes - borrowed_.size());
}

std::string MemorySource::describe_element(Index element) const {
  return name_ + " at " + describe_place(schema_.shape, element);
}

std::string MemorySource::describe(Index row, Index column) const {
  return describe_element(row * schema_.columns() + column);
}

ReadNotes MemorySource::notes(Range /*rows*/) const {
  ReadNotes notes;
  if (is_masked_) notes.missing.add("where its mask is true");
  return notes;
}

void MemorySource::add_to(Fingerprint& fingerprint) const { fingerprint.add_text('\n' + key_); }

}  // namespace shardrun
