#include "array/packing.hpp"

#include <ranges>

#include "kernels/cpu/simd.hpp"
#include "kernels/output.hpp"

namespace shardrun {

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
      if (can_store(value)) absent.push_back(nearest(value));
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

  // A float is rounded as its writer would have rounded it, unless that makes it infinite or zero.
  static bool can_store(long double value) {
    if (is_float_v<T>) return std::isinf(nearest(value)) == std::isinf(value) && (nearest(value) == 0) == (value == 0);
    return !std::isnan(value) && nearest(value) == value;
  }

  // Integers that are too short to spare a mark move to the next wider signed type. The longest must not hold it.
  static Index keep_mark_free(std::byte* values, Index count) {
    if constexpr (sizeof(T) == 8 && !is_float_v<T>) {
      const T* own = reinterpret_cast<const T*>(values);
      const Index at = std::find(own, own + count, fill_value<T>()) - own;
      return at == count ? no_index : at;
    } else if constexpr (!is_float_v<T>) {
      using Wide =
          std::conditional_t<sizeof(T) == 1, std::int16_t, std::conditional_t<sizeof(T) == 2, std::int32_t, Index>>;
      for (Index i = count - 1; i >= 0; --i) {
        T value;
        std::memcpy(&value, values + i * sizeof(T), sizeof(T));
        const Wide wide = value;  // NOLINT(bugprone-signed-char-misuse)
        std::memcpy(values + i * sizeof(Wide), &wide, sizeof(Wide));
      }
    }
    return no_index;
  }

  // The stored value that stands for all the missing ones, if there can be any.
  Missing mark_for(const Packing& packing) const {
    const bool has_rules = !absent.empty() || least > Limits::lowest() || greatest < Limits::max();
    if (!has_rules && !packing.nan_is_missing_ && !(is_float_v<T> && packing.has_absent_places_)) return {};
    if constexpr (is_float_v<T>) return Missing::as(Missing::reserved_nan<T>());
    return Missing::as(static_cast<T>(!absent.empty() ? absent.front()
                                                      : (least > Limits::lowest() ? Limits::lowest() : Limits::max())));
  }

  // Compares as the value does. Integers, which compilers vectorise, stand for 16-bit floats, with NaN at both ends.
  static auto rank(Word word) {
    if constexpr (is_half_v<T>) {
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
      std::memcpy(static_cast<void*>(stored), own, size * sizeof(T));
      const Index at = scale(packing, mark, stored, size, reinterpret_cast<double*>(values) + first);
      if (at != no_index) overflow = first + at;
    }
    return overflow;
  }
};

Packing::Packing(Type stored, const Conventions& conventions, bool nan_is_missing, bool has_absent_places)
    : stored_(conventions.is_unsigned && !is_float(stored) ? sized(Type::u8, size_of(stored)) : stored),
      is_made_unsigned_(stored_ != stored),
      nan_is_missing_(nan_is_missing),
      absent_(conventions.absent),
      least_(conventions.least),
      greatest_(conventions.greatest),
      scaled_(conventions.is_scaled),
      scale_(conventions.scale),
      offset_(conventions.offset),
      has_absent_places_(has_absent_places) {
  nan_is_missing_ |= std::erase_if(absent_, [](long double value) { return std::isnan(value); }) > 0;
  nan_is_missing_ &= is_float(stored_);
  missing_ = with_type(stored_, [&]<class T>(T) { return Rules<T>(*this).mark_for(*this); });
  if (scaled_ && (missing_.declared || has_absent_places)) missing_ = Missing::as(Missing::reserved_nan<double>());
  reserves_mark_ = has_absent_places && !missing_.declared;
  if (reserves_mark_) missing_ = with_type(type(), []<class T>(T) { return Missing::as(fill_value<T>()); });
}

bool Packing::can_store(long double value) const {
  if (is_made_unsigned_) value = reinterpreted(value, stored_);
  return with_type(stored_, [&]<class T>(T) { return Rules<T>::can_store(value); });
}

Index Packing::unpack(void* values, Index count) const {
  if (!scaled_ && !missing_.declared) return no_index;
  if (reserves_mark_)
    return with_type(stored_,
                     [&]<class T>(T) { return Rules<T>::keep_mark_free(static_cast<std::byte*>(values), count); });
  return with_type(stored_, [&]<class T>(T) {
    const Rules<T> rules(*this);
    Index overflow = no_index;
    cpu::with_simd([&](auto) { overflow = rules.unpack(*this, static_cast<std::byte*>(values), count); });
    return overflow;
  });
}

Index Packing::unpack(void* values, Index count, std::span<const std::uint8_t> mask) const {
  const auto fill_masked = [&](Type type, Missing fill) {
    with_type(type, [&]<class T>(T) {
      auto* words = static_cast<Bits<T>*>(values);
      const auto word = fill.value<Bits<T>>();
      for (std::size_t i = 0; i < mask.size(); ++i) words[i] = mask[i] != 0 ? word : words[i];
    });
  };
  // What is stored under the mask is arbitrary, and must not be refused.
  fill_masked(stored_, {});
  const Index refused = unpack(values, count);
  fill_masked(type(), missing_);
  return refused;
}

Error Packing::overflow_at(const std::string& place) const {
  return bad_input("overflow: {} {}", place,
                   is_float(type()) ? "does not fit float64 once scaled" : "equals the mark for missing values");
}

void Packing::mark_missing(void* values, Index count) const {
  with_type(type(), [&]<class T>(T) { std::fill_n(static_cast<Bits<T>*>(values), count, missing_.value<Bits<T>>()); });
}

}  // namespace shardrun
