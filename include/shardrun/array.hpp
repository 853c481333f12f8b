// The arrays that go into an operation, and those that come out.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "shardrun/error.hpp"

namespace shardrun {

enum class Dtype : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  float32,
  float64,
  bfloat16
};

template <class T>
constexpr Dtype dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "name the Dtype of other types yourself");
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Dtype::float32 : Dtype::float64;
  const int log_bytes = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  return static_cast<Dtype>((std::is_signed_v<T> ? 0 : 4) + log_bytes);
}

// In place of a GPU's number.
inline constexpr int on_host = -1;

// The positions along one axis, such as times or latitudes: one number for each index, end to end in host memory.
struct AxisCoordinate {
  std::shared_ptr<const void> data{};  // null if the axis has no such numbers
  Dtype dtype = Dtype::float64;
  std::string units{};  // for times, in CF's form: "days since 1990-01-01"
  std::string calendar{};
  std::map<std::string, std::string> attributes{};  // any others, such as the `key` of a result of groups
  std::vector<std::string> labels{};  // in place of the numbers: a text for each index, such as a station's name
};

// A coordinate that belongs to no one dimension, such as the lat(y, x) of a curvilinear grid.
struct AuxiliaryCoordinate {
  std::string name{};
  std::vector<std::size_t> axes{};     // the array's, for each of its own; in a shard, the rows cannot follow another
  AxisCoordinate positions{};          // numbers in row-major order
  std::vector<long double> missing{};  // the numbers beside NaN that stand for a missing position
};

// A caller's array, which is read where it lies. With several ranks, each rank's array is its shard of the rows.
struct ArrayView {
  const void* data = nullptr;  // the element whose indices are all zero
  Dtype dtype = Dtype::float64;
  std::vector<std::int64_t> shape{};
  std::vector<std::int64_t> strides{};  // in bytes, and of either sign; empty for row-major order without gaps
  int gpu = on_host;                    // the CUDA device that holds the values and the mask

  const std::uint8_t* mask = nullptr;  // one byte a value, which is not zero where the value is missing
  std::vector<std::int64_t> mask_strides{};
  std::vector<std::string> dimension_names{};  // one for each axis, or none
  std::string units{};
  std::vector<AxisCoordinate> coordinates{};  // one for each axis, or none
  std::string name{};                         // by which an expression knows it
  bool nan_is_missing = false;                // as in a file whose _FillValue is NaN
  bool is_boolean = false;                    // its uint8 values stand for false if zero, and else for true
  std::vector<AuxiliaryCoordinate> auxiliaries{};
};

// Of values in row-major order without gaps.
template <class T>
ArrayView view_of(const T* data, const std::vector<std::int64_t>& shape, int gpu = on_host) {
  return {.data = data, .dtype = dtype_of<T>(), .shape = shape, .gpu = gpu};
}

// This rank's part of a result, in row-major order. Copies share the memory, which may outlive the session.
struct Array {
  std::shared_ptr<void> data;
  Dtype dtype = Dtype::float64;
  std::vector<std::int64_t> shape;  // empty for a single number
  int gpu = on_host;
  // Where these rows lie among those of all the ranks. A combined result is whole on every rank.
  std::int64_t first_row = 0;
  std::int64_t all_rows = 1;
  // The bits, in the low bytes, of the value that stands for a missing one. Empty if none can be missing.
  std::optional<std::uint64_t> fill_bits;

  std::vector<std::string> dimension_names{};  // one for each axis, or none
  std::string units{};
  std::vector<AxisCoordinate> coordinates{};       // one for each axis, or none; the first is of this rank's rows
  std::vector<AuxiliaryCoordinate> auxiliaries{};  // of this rank's rows too

  std::int64_t size() const {
    std::int64_t count = 1;
    for (const std::int64_t length : shape) count *= length;
    return count;
  }

  // Throws BadInput unless the values are of this type, and on the host.
  template <class T>
  std::span<const T> values() const {
    if (dtype != dtype_of<T>()) throw BadInput("the array has another type than the one that was asked for");
    if (gpu != on_host) throw BadInput("the array is on a GPU");
    return {static_cast<const T*>(data.get()), static_cast<std::size_t>(size())};
  }

  // As the input of another operation. It does not mark fill values as missing.
  ArrayView view() const {
    return {.data = data.get(),
            .dtype = dtype,
            .shape = shape,
            .gpu = gpu,
            .dimension_names = dimension_names,
            .units = units,
            .coordinates = coordinates,
            .auxiliaries = auxiliaries};
  }
};

}  // namespace shardrun
