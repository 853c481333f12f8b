// One value for each of a rank's rows: on the device, in host memory, or else in a scratch file.
#pragma once

#include "engine/worker.hpp"

namespace shardrun {

// Where the rows lie. The three ranges follow each other.
struct Tiers {
  Range on_device;
  Range on_host;
  Range in_file;
};

// The rows of a call lie in one tier. Threads may work on different rows at once.
class RowValues {
 public:
  RowValues() = default;
  RowValues(Backend& backend, Index value_bytes, Tiers tiers, const std::filesystem::path& scratch_folder);

  bool exists() const { return value_bytes_ > 0; }

  // The values on the device, in a scratch slot unless they are kept there. Without `fetches` they may be anything.
  void* open(Worker& worker, Range rows, int slot, bool fetches) const;
  // Keeps what was written to the result of open().
  void save(Worker& worker, Range rows, const void* values) const;

 private:
  std::byte* place(const Buffer& buffer, Range tier, Range rows) const {
    return buffer.data() + (rows.begin - tier.begin) * value_bytes_;
  }

  Index value_bytes_ = 0;
  Tiers tiers_;
  Buffer on_device_;
  Buffer on_host_;
  File file_;
};

}  // namespace shardrun
