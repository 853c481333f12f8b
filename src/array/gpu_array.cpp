#include "array/gpu_array.hpp"

#include "core/box.hpp"

namespace shardrun {
namespace {

static_assert(Gather::most_axes >= most_array_axes);

// Asks the packing what it makes of some values, so that its rules stand in one place.
template <class T>
std::optional<Gather::Rules> gather_rules(const Packing& packing, std::span<const long double> absent) {
  constexpr std::uint64_t top_bit = std::uint64_t{1} << (8 * sizeof(T) - 1);
  const auto unpacked = [&](std::uint64_t word) {
    return packing.unpack(&word, 1) == no_index ? std::optional(word) : std::nullopt;
  };
  Gather::Rules rules{
      .bytes = sizeof(T), .result_bytes = static_cast<int>(size_of(packing.type())), .missing = packing.missing()};
  if constexpr (is_float_v<T>) {
    rules.magnitude = top_bit - 1;
    rules.infinity_bits = bits_of(static_cast<T>(infinity));
    rules.nan = unpacked(bits_of(fill_value<T>())).value_or(0);
  } else {
    rules.sign = std::is_signed_v<T> ? top_bit : 0;
    rules.reserves_mark = !unpacked(bits_of(fill_value<T>()));
  }
  std::vector<std::uint64_t> words;
  for (const long double value : absent) {
    if (std::isnan(value) || !packing.can_store(value)) continue;
    words.push_back(bits_of(static_cast<T>(value)));
    if (is_float_v<T> && value == 0) words.push_back(words.back() ^ top_bit);
  }
  if (std::ssize(words) > Gather::most_absent) return {};
  rules.absent_count = static_cast<int>(words.size());
  std::ranges::copy(words, rules.absent);
  return rules;
}

}  // namespace

std::optional<GpuArray> GpuArray::of(const MemoryArray& values, const MemoryArray* mask, const Packing& packing,
                                     std::span<const long double> absent, Range own_rows, Index all_rows) {
  const auto rules = with_type(packing.stored_type(), [&]<class T>(T) { return gather_rules<T>(packing, absent); });
  if (!rules) return {};
  GpuArray array;
  array.rules_ = *rules;
  array.origin_ = {.values = static_cast<const std::byte*>(values.data),
                   .mask = mask == nullptr ? nullptr : static_cast<const std::uint8_t*>(mask->data)};
  for (std::size_t axis = 0; axis < values.shape.size(); ++axis)
    array.axes_.push_back({values.shape[axis], values.strides[axis], mask == nullptr ? 0 : mask->strides[axis]});
  array.origin_.move(array.axes_.front(), -own_rows.begin);
  array.axes_.front().length = all_rows;
  if (own_rows.size() < all_rows) array.own_rows_ = own_rows;
  return array;
}

void GpuArray::narrow(std::size_t axis, Range indices) {
  origin_.move(axes_[axis], indices.begin);
  axes_[axis].length = indices.size();
  if (axis == 0 && own_rows_) own_rows_ = own_rows_->overlap(indices).shifted(-indices.begin);
}

void GpuArray::permute(std::span<const std::size_t> order) {
  std::ranges::transform(order, axes_.begin(), [before = axes_](std::size_t axis) { return before[axis]; });
}

void GpuArray::refuse_nan() { rules_.refuses_nan = rules_.magnitude != 0 && !rules_.missing.is(rules_.nan); }

Range GpuArray::held() const {
  Index columns = 1;
  for (const Gather::Axis& axis : std::span(axes_).subspan(1)) columns *= axis.length;
  const Range rows = own_rows_.value_or(Range{0, axes_.front().length});
  return {rows.begin * columns, rows.end * columns};
}

void GpuArray::read(Backend& backend, const Region& region, void* to, std::int64_t* fault) const {
  Gather gather{.origin = origin_,
                .axis_count = static_cast<int>(axes_.size()),
                .rules = rules_,
                .first = region.first,
                .count = region.size(),
                .run = region.is_one_run() ? region.size() : region.columns,
                .stride = region.stride,
                .to = to,
                .fault = fault};
  std::ranges::copy(axes_, gather.axes);
  backend.run(gather);
}

}  // namespace shardrun
