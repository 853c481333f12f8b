// Turns stored values into the numbers that they stand for, with one mark for all that are missing.
#pragma once

#include <span>

#include "core/error.hpp"
#include "formats/conventions.hpp"
#include "kernels/view.hpp"

namespace shardrun {

class Packing {
 public:
  Packing() = default;  // of plain float64
  // `nan_is_missing` declares every NaN missing. With `has_absent_places`, some values are missing for where they
  // stand, whatever is stored there, so a mark is kept free.
  Packing(Type stored, const Conventions& conventions, bool nan_is_missing, bool has_absent_places);

  Type stored_type() const { return stored_; }
  Type value_type() const { return scaled_ ? Type::f64 : stored_; }
  // What unpack() gives. It is wider where integers leave no value free for the mark.
  Type type() const { return is_widened() ? sized(Type::i8, 2 * size_of(stored_)) : value_type(); }
  Missing missing() const { return missing_; }

  // Whether a stored value can equal this number.
  bool can_store(long double value) const;

  // Turns stored values into type(), in place. The buffer has room for the wider of the two.
  // Returns the offset of the first finite value that scaling pushed past float64 or that equals a reserved mark, or
  // no_index.
  Index unpack(void* values, Index count) const;
  // The same, where the values whose byte in `mask` is not zero become missing. The mask may be empty.
  Index unpack(void* values, Index count, std::span<const std::uint8_t> mask) const;
  // The error for a value that unpack() has refused. `place` names it.
  Error overflow_at(const std::string& place) const;
  // Overwrites unpacked values with the mark.
  void mark_missing(void* values, Index count) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(stored_, is_made_unsigned_, nan_is_missing_, absent_, least_, greatest_, scaled_, scale_, offset_,
            has_absent_places_, reserves_mark_, missing_.declared, missing_.bits);
  }

 private:
  bool is_widened() const { return reserves_mark_ && size_of(stored_) < 8; }

  template <class T>
  struct Rules;

  Type stored_ = Type::f64;
  bool is_made_unsigned_ = false;
  bool nan_is_missing_ = false;
  std::vector<long double> absent_;
  long double least_ = -infinity;
  long double greatest_ = infinity;
  bool scaled_ = false;
  double scale_ = 1;
  double offset_ = 0;
  bool has_absent_places_ = false;
  bool reserves_mark_ = false;  // for those places, among integers that have no missing value of their own
  Missing missing_;
};

}  // namespace shardrun
