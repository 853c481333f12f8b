// A thin layer over the HDF5 library. Only formats/hdf5/ includes this.
#pragma once

#include <hdf5.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "core/error.hpp"
#include "core/region.hpp"
#include "kernels/types.hpp"
#include "storage/failure.hpp"

namespace shardrun::h5 {

// Held around every use of the library, which may not be built for threads. Meanwhile the library prints no errors.
class Lock {
 public:
  Lock() { take(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { release(); }

  // Calls `work` without the lock, for work that takes other locks and may need this one under them.
  template <class Work>
  auto released_for(const Work& work) {
    release();
    const auto retake = [](Lock* lock) { lock->take(); };
    const std::unique_ptr<Lock, decltype(retake)> retaken(this);
    return work();
  }

 private:
  void take();
  void release();

  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

inline Lock lock() { return {}; }

// Throws what the library said about the call that has just failed.
[[noreturn]] void throw_failure();

template <class Result>
Result check(Result result) {
  if (static_cast<std::int64_t>(result) < 0) throw_failure();
  return result;
}

// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

Handle native_type(Type type);
// The family of a float type, for sized(): bf16 if it has the exponent of a float32, or else f16.
Type float_family(hid_t type);
Handle make_space(const Shape& shape);

// Strings of variable length, whose pointers `read` has the library fill in.
std::vector<std::string> read_texts(Index count, const std::function<void(void*)>& read);
// Those of an attribute.
std::vector<std::string> read_texts(hid_t attribute, hid_t type, Index count);

// A data space with no extent at all counts as zero rows.
Shape shape_of(hid_t space);
// An axis without a limit gives no_index.
Shape largest_shape_of(hid_t space);

inline std::vector<hsize_t> to_sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

inline void select_box(hid_t space, const Shape& start, const Shape& count) {
  if (start.empty()) return;
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, to_sizes(start).data(), nullptr, to_sizes(count).data(), nullptr));
}

}  // namespace shardrun::h5
