#include "io/packing.hpp"

#include <strings.h>

#include <ranges>

#include "base/error.hpp"
#include "kernels/cpu/simd.hpp"
#include "kernels/output.hpp"

namespace shardrun {
namespace {

// What netCDF writes for a missing value if a variable has no _FillValue. Bytes have none to spare.
std::vector<long double> netcdf_default_fill(Type type) {
  switch (type) {
    case Type::i16: return {-32767.0L};
    case Type::u16: return {65535.0L};
    case Type::i32: return {-2147483647.0L};
    case Type::u32: return {4294967295.0L};
    case Type::i64: return {-9223372036854775806.0L};
    case Type::u64: return {18446744073709551614.0L};
    case Type::f32:
    case Type::f64: return {0x1.ep122L};
    default: return {};
  }
}

}  // namespace

// The attributes in the terms of a stored type.
template <class T>
struct Packing::Rules {
  using Number = Arithmetic<T>;
  using Word = Bits<T>;
  using Limits = std::numeric_limits<Number>;

  std::vector<Number> absent;
  Number least;
  Number greatest;

  explicit Rules(const Packing& packing)
      : least(nearest(is_float_v<T> ? packing.least_ : std::ceil(packing.least_))),
        greatest(nearest(is_float_v<T> ? packing.greatest_ : std::floor(packing.greatest_))) {
    for (const long double value : packing.absent_) {
      if (is_float_v<T> ? std::isinf(nearest(value)) == std::isinf(value) : nearest(value) == value)
        absent.push_back(nearest(value));
    }
    // A range that the type cannot reach leaves nothing valid.
    if (!is_float_v<T> && (packing.least_ > Limits::max() || packing.greatest_ < Limits::lowest())) {
      least = Limits::max();
      greatest = Limits::lowest();
    }
  }

  static Number nearest(long double value) {
    if constexpr (is_float_v<T>) return static_cast<T>(value);
    return static_cast<Number>(std::clamp<long double>(value, Limits::lowest(), Limits::max()));
  }

  // The stored value that stands for all the missing ones, if there can be any.
  Missing mark_for(const Packing& packing) const {
    const bool has_rules = !absent.empty() || least > Limits::lowest() || greatest < Limits::max();
    if (!has_rules && !packing.nan_is_missing_) return {};
    if constexpr (is_float_v<T>) return Missing::as(Missing::reserved_nan<T>());
    return Missing::as(static_cast<T>(!absent.empty() ? absent.front()
                                                      : (least > Limits::lowest() ? Limits::lowest() : Limits::max())));
  }

  // Compares as the value does. Compilers do not vectorise float16, so integers stand for it, with NaN at both ends.
  static auto rank(Word word) {
    if constexpr (std::is_same_v<T, Half>) {
      const auto size = static_cast<std::int16_t>(word & 0x7fff);
      return static_cast<std::int16_t>(word >> 15 != 0 ? -size : size);
    } else {
      return same_bits<T>(word);
    }
  }
  static auto rank_of(Number number) { return rank(bits_of(static_cast<T>(number))); }

  // Gives all missing values the bits of `mark`, and all other NaN the usual ones.
  void unify(const Packing& packing, Missing mark, Word* words, Index count) const {
    const auto missing = mark.value<Word>();
    const Word nan = packing.nan_is_missing_ ? missing : bits_of(fill_value<T>());
    if (is_float_v<T> || least > Limits::lowest() || greatest < Limits::max()) {
      const auto low = rank_of(least);
      const auto high = rank_of(greatest);
      const auto first = absent.empty() ? rank(missing) : rank_of(absent.front());
      for (Index i = 0; i < count; ++i) {
        const Word word = words[i];
        const bool lacks = (rank(word) < low) | (rank(word) > high) | (rank(word) == first);
        words[i] = is_nan_word<T>(word) ? nan : (lacks ? missing : word);
      }
    }
    // Integers are marked by the first of these.
    for (const Number number : absent | std::views::drop(1)) {
      const auto other = rank_of(number);
      for (Index i = 0; i < count; ++i) words[i] = rank(words[i]) == other ? missing : words[i];
    }
  }

  // Returns the offset of the first finite value that overflows, or no_index.
  static Index scale(const Packing& packing, Missing mark, const T* stored, Index count, double* to) {
    const double missing = packing.missing_.value<double>();
    const double factor = packing.scale_;
    const double offset = packing.offset_;
    // Comparing after the conversion, where that is exact, spares the widening of masks.
    const double wide_mark = mark.declared ? static_cast<double>(mark.value<T>()) : not_a_number;
    for (Index i = 0; i < count; ++i) {
      const auto value = static_cast<double>(stored[i]);
      const bool lacks = !is_float_v<T> && sizeof(T) < 8 ? value == wide_mark : mark.is(stored[i]);
      to[i] = lacks ? missing : value * factor + offset;
    }
    if (!is_float_v<T> && is_finite(std::abs(factor) * 0x1p64 + std::abs(offset))) return no_index;

    const double nan = packing.nan_is_missing_ ? missing : fill_value<double>();
    Index overflow = no_index;
    for (Index i = 0; i < count; ++i) {
      to[i] = is_nan(to[i]) & !mark.is(stored[i]) ? nan : to[i];
      const bool overflows = (std::abs(to[i]) == infinity) & (std::abs(static_cast<double>(stored[i])) < infinity);
      overflow = std::min(overflow, overflows ? i : no_index);
    }
    return overflow;
  }

  Index unpack(const Packing& packing, std::byte* values, Index count) const {
    const Missing mark = mark_for(packing);
    Index overflow = no_index;
    // From the end, so that wider results overwrite only what has been read.
    constexpr Index step = 1024;
    for (Index first = (count - 1) / step * step; first >= 0; first -= step) {
      const Index size = std::min(step, count - first);
      Word* own = reinterpret_cast<Word*>(values) + first;
      if (mark.declared) unify(packing, mark, own, size);
      if (!packing.scaled_) continue;
      alignas(64) T stored[step];
      std::memcpy(stored, own, size * sizeof(T));
      const Index at = scale(packing, mark, stored, size, reinterpret_cast<double*>(values) + first);
      if (at != no_index) overflow = first + at;
    }
    return overflow;
  }
};

Packing::Packing(const Dataset& dataset, bool raw, bool nan_is_missing)
    : stored_(dataset.type()), nan_is_missing_(nan_is_missing) {
  if (!raw) read_attributes(dataset);
  nan_is_missing_ |= std::erase_if(absent_, [](long double value) { return std::isnan(value); }) > 0;
  nan_is_missing_ &= is_float(stored_);
  missing_ = with_type(stored_, [&]<class T>(T) { return Rules<T>(*this).mark_for(*this); });
  if (scaled_ && missing_.declared) missing_ = Missing::as(Missing::reserved_nan<double>());
}

void Packing::read_attributes(const Dataset& dataset) {
  const bool made_unsigned =
      stored_ <= Type::i64 && strcasecmp(dataset.text_attribute("_Unsigned").c_str(), "true") == 0;
  if (made_unsigned) stored_ = sized(Type::u8, size_of(stored_));
  const auto numbers = [&](const char* name, std::size_t expected) {
    auto values = dataset.number_attribute(name);
    if (expected != 0 && !values.empty() && values.size() != expected) {
      throw bad_input("the attribute {} of {} has {} values, not {}; --raw ignores it", name, dataset.name(),
                      values.size(), expected);
    }
    return values;
  };
  const auto stored_numbers = [&](const char* name, std::size_t expected) {
    auto values = numbers(name, expected);
    const long double span = std::ldexp(1.0L, static_cast<int>(8 * size_of(stored_)));
    for (long double& value : values) value += made_unsigned && value < 0 && value >= -span / 2 ? span : 0;
    return values;
  };
  absent_ = stored_numbers("_FillValue", 0);
  if (absent_.empty() && !made_unsigned && !numbers("_Netcdf4Coordinates", 0).empty())
    absent_ = netcdf_default_fill(stored_);
  for (const long double value : stored_numbers("missing_value", 0)) absent_.push_back(value);
  // fmax and fmin pass over a bound that is NaN.
  if (const auto range = stored_numbers("valid_range", 2); !range.empty()) {
    least_ = std::fmax(least_, range[0]);
    greatest_ = std::fmin(greatest_, range[1]);
  }
  for (const long double value : stored_numbers("valid_min", 1)) least_ = std::fmax(least_, value);
  for (const long double value : stored_numbers("valid_max", 1)) greatest_ = std::fmin(greatest_, value);
  const auto scale = numbers("scale_factor", 1);
  const auto offset = numbers("add_offset", 1);
  scaled_ = !scale.empty() || !offset.empty();
  if (!scale.empty()) scale_ = static_cast<double>(scale[0]);
  if (!offset.empty()) offset_ = static_cast<double>(offset[0]);
}

Index Packing::unpack(void* values, Index count) const {
  if (!scaled_ && !missing_.declared) return no_index;
  return with_type(stored_, [&]<class T>(T) {
    const Rules<T> rules(*this);
    Index overflow = no_index;
    cpu::with_simd([&](auto) { overflow = rules.unpack(*this, static_cast<std::byte*>(values), count); });
    return overflow;
  });
}

}  // namespace shardrun
