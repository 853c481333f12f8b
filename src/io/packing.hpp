// The netCDF/CF attributes of a data set: which stored values are missing, and what the others stand for.
#pragma once

#include "io/dataset.hpp"
#include "kernels/view.hpp"

namespace shardrun {

class Packing {
 public:
  Packing() = default;  // of plain float64
  // `raw` ignores the attributes. `nan_is_missing` declares every NaN missing.
  Packing(const Dataset& dataset, bool raw, bool nan_is_missing);

  Type stored_type() const { return stored_; }
  Type type() const { return scaled_ ? Type::f64 : stored_; }
  Missing missing() const { return missing_; }

  // Turns stored values into type(), in place. The buffer has room for the wider of the two.
  // Returns the offset of the first finite value that scaling pushed past float64, or no_index.
  Index unpack(void* values, Index count) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(stored_, nan_is_missing_, absent_, least_, greatest_, scaled_, scale_, offset_, missing_.declared,
            missing_.bits);
  }

 private:
  void read_attributes(const Dataset& dataset);

  template <class T>
  struct Rules;

  Type stored_ = Type::f64;
  bool nan_is_missing_ = false;
  std::vector<long double> absent_;
  long double least_ = -infinity;
  long double greatest_ = infinity;
  bool scaled_ = false;
  double scale_ = 1;
  double offset_ = 0;
  Missing missing_;
};

}  // namespace shardrun
