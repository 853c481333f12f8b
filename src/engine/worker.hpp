// One thread's way to a device: a queue, and the buffers through which tiles come and go.
#pragma once

#include <map>
#include <span>

#include "engine/evaluation.hpp"
#include "engine/resident.hpp"
#include "engine/results.hpp"
#include "kernels/backend.hpp"

namespace shardrun {

// Overwrites memory on the device.
template <class T>
void copy_to_device(Backend& backend, const std::vector<T>& values, T* to) {
  backend.copy(to, values.data(), std::ssize(values) * Index{sizeof(T)});
  backend.wait();  // since `values` may not last
}

// A lasting copy of host values.
template <class T>
Buffer copy_to_device(Backend& backend, const std::vector<T>& values) {
  Buffer copy = backend.allocate(std::ssize(values) * Index{sizeof(T)});
  copy_to_device(backend, values, copy.data<T>());
  return copy;
}

template <class T>
std::vector<T> copy_to_host(Backend& backend, const T* values, Index count) {
  std::vector<T> copy(count);
  backend.copy(copy.data(), values, count * Index{sizeof(T)});
  backend.wait();
  return copy;
}

class Worker {
 public:
  // Tiles pass to and from a GPU in pieces, through the halves of `pinned`.
  Worker(std::unique_ptr<Backend> backend, const Resident& resident, std::size_t number, std::span<std::byte> pinned);

  Backend& backend() const { return *backend_; }
  std::size_t number() const { return number_; }

  // The bytes that load() takes for each element.
  static Index load_bytes(const Input& input, Type type) {
    return size_of(input.type()) + (input.type() == type ? 0 : size_of(type)) + operand_bytes_of(input);
  }

  // Reads a tile, uploads it and widens it to `type`. It lasts until the next load of the same operand.
  // It may be the caller's own memory, aligned only for its type. With `home`, it goes to that place on the device
  // instead.
  View load(const Input& input, const Region& region, Type type, int operand = 0, void* home = nullptr);

  // The same for runs of whole rows that load() has accepted before. They then lie end to end.
  View load_rows(const Input& input, std::span<const Range> runs, Type type, int operand);

  // Whether load_transposed() is allowed, and spares a transposition.
  bool prefers_transposed(const Input& input) const {
    return !backend_->is_gpu() && input.is_column_major() && !resident_.holds(input);
  }
  // Of a rectangle, and to a type that holds every value.
  View load_transposed(const Input& input, const Region& region, Type type);

  // Room on the device for `count` values of a target.
  Output output(const Target& target, Index count);
  // The same for a region that store() is given next. It is the result's own memory, if that is on the device.
  Output output(const Target& target, const Region& region);
  // Downloads the output() of each target and writes it, or throws if a kernel refused a value.
  void store(std::span<const Target> targets, const Region& region);
  // The same for values that lie elsewhere on the device.
  void store(const Target& target, const Region& region, const void* values);

  // Device memory that lasts until the same slot is asked for again.
  template <class T = std::byte>
  T* scratch(int slot, Index count) {
    return reinterpret_cast<T*>(buffer(Use::scratch, slot, count * Index{sizeof(T)}));
  }

  // A copy of host values in scratch().
  template <class T>
  T* upload(int slot, const std::vector<T>& values) {
    T* copy = scratch<T>(slot, std::ssize(values));
    copy_to_device(*backend_, values, copy);
    return copy;
  }

  // A copy that lasts until the next download or load. Waits for the device.
  template <class T>
  std::span<const T> download(const T* values, Index count) {
    return {reinterpret_cast<const T*>(download_bytes(values, count * Index{sizeof(T)})),
            static_cast<std::size_t>(count)};
  }

  std::int64_t* fault_word();
  // The first fault of the kernels so far, if any. Waits for the device.
  std::optional<Fault> fault();

  // Frees the buffers that have more bytes than this.
  void release(Index most_kept = -1);

  Index bytes_read = 0;
  double seconds_reading = 0;
  double seconds_writing = 0;

 private:
  enum class Use : std::uint8_t { loaded, widened, output, scratch, downloaded };

  // A few values lie in a slot behind the fault word, so that one copy brings them all to the host.
  static constexpr Index slot_bytes = 64;
  static constexpr std::size_t slots = 32;

  Index staging_bytes() const { return std::ssize(pinned_) / 2; }
  std::byte* staging(int which) const { return pinned_.data() + which * staging_bytes(); }
  std::byte* buffer(Use use, int slot, Index bytes);
  void read(const Input& input, std::span<const Region> regions, std::byte* to);
  bool try_read_on_gpu(const Input& input, const Region& region, std::byte* to);
  void read_through_host(const Input& input, std::span<const Region> regions, std::byte* to);
  std::byte* slot_of(const Target& target);
  Output output_at(const Target& target, void* place);
  View widen(const View& tile, Type type, int operand, void* home);
  const std::byte* download_bytes(const void* values, Index bytes);

  std::unique_ptr<Backend> backend_;
  const Resident& resident_;
  std::size_t number_;
  std::map<std::pair<Use, int>, Buffer> buffers_;
  std::map<std::size_t, void*> outputs_;  // what output() last gave for each target
  Buffer fault_and_slots_;
  std::span<std::byte> pinned_;
  int uploading_ = 0;  // the half that the last upload may still be using
};

}  // namespace shardrun
