// Copies values from an array of any strides and alignment to a tile, and marks those that are missing.
#pragma once

#include "kernels/backend.hpp"
#include "kernels/output.hpp"

namespace shardrun {

// It works on the values' bits, so that one kernel serves every type.
struct Gather {
  static constexpr int most_axes = 32;
  static constexpr int most_absent = 8;

  struct Axis {
    Index length = 1;
    Index step = 0;  // in bytes
    Index mask_step = 0;
  };

  // Of one value, and of its byte in the mask if there is one.
  struct Place {
    const std::byte* values = nullptr;
    const std::uint8_t* mask = nullptr;
    Index at = 0;
    Index mask_at = 0;

    SHARDRUN_HD void move(const Axis& axis, Index steps) {
      at += steps * axis.step;
      mask_at += steps * axis.mask_step;
    }
  };

  struct Rules {
    int bytes = 8;
    int result_bytes = 8;             // more only for integers
    std::uint64_t sign = 0;           // the bit that extends a signed integer
    std::uint64_t magnitude = 0;      // the other bits of a float
    std::uint64_t infinity_bits = 0;  // any greater magnitude is a NaN
    Missing missing;                  // of the result
    std::uint64_t nan = 0;            // what every NaN becomes, if `missing` is declared
    bool refuses_nan = false;         // unless it becomes missing
    bool reserves_mark = false;       // a value with the bits of `missing` is refused
    int absent_count = 0;
    std::uint64_t absent[most_absent]{};  // stored values that are missing
  };

  Place origin;
  int axis_count = 1;
  Axis axes[most_axes]{};
  Rules rules;

  // It takes `count` values from `first` on in row-major order, in runs that start `stride` apart.
  Index first = 0;
  Index count = 0;
  Index run = 1;
  Index stride = 1;
  void* to = nullptr;
  std::int64_t* fault = nullptr;  // tells only that some value was refused

  template <class Loops>
  void operator()(Loops& loops) const {
    const Gather self = *this;
    loops.for_each_scalar(count, [=] SHARDRUN_HD(Index i) { self.take(i); });
  }

  SHARDRUN_HD void take(Index i) const {
    Place place = origin;
    Index rest = first + (i < run ? i : i / run * stride + i % run);
    for (int axis = axis_count - 1; axis > 0; --axis) {
      const Index outer = rest / axes[axis].length;
      place.move(axes[axis], rest - outer * axes[axis].length);
      rest = outer;
    }
    place.move(axes[0], rest);
    const std::uint64_t word = load(place.values + place.at);
    store(i, place.mask != nullptr && place.mask[place.mask_at] != 0 ? rules.missing.bits : unpacked(word));
  }

 private:
  template <class Word>
  SHARDRUN_HD static Word load_as(const std::byte* from) {
#ifdef __CUDA_ARCH__
    if (reinterpret_cast<std::uintptr_t>(from) % sizeof(Word) == 0) return *reinterpret_cast<const Word*>(from);
#endif
    Word word;
    memcpy(&word, from, sizeof(Word));
    return word;
  }

  SHARDRUN_HD std::uint64_t load(const std::byte* from) const {
    if (rules.bytes >= 4) return rules.bytes == 4 ? load_as<std::uint32_t>(from) : load_as<std::uint64_t>(from);
    return rules.bytes == 2 ? load_as<std::uint16_t>(from) : load_as<std::uint8_t>(from);
  }

  SHARDRUN_HD void store(Index at, std::uint64_t word) const {
    switch (rules.result_bytes) {
      case 1: static_cast<std::uint8_t*>(to)[at] = static_cast<std::uint8_t>(word); break;
      case 2: static_cast<std::uint16_t*>(to)[at] = static_cast<std::uint16_t>(word); break;
      case 4: static_cast<std::uint32_t*>(to)[at] = static_cast<std::uint32_t>(word); break;
      default: static_cast<std::uint64_t*>(to)[at] = word;
    }
  }

  SHARDRUN_HD std::uint64_t unpacked(std::uint64_t word) const {
    for (int i = 0; i < rules.absent_count; ++i) {
      if (word == rules.absent[i]) return rules.missing.bits;
    }
    const bool is_nan = (word & rules.magnitude) > rules.infinity_bits;
    if (is_nan ? rules.refuses_nan : rules.reserves_mark && word == rules.missing.bits)
      shared_min(fault, Fault{0, 0, Fault::inexact}.packed());
    return is_nan && rules.missing.declared ? rules.nan : (word ^ rules.sign) - rules.sign;
  }
};

}  // namespace shardrun
