// Some rows of an input, kept in host memory for the steps of a job that share it.
#pragma once

#include "array/input.hpp"
#include "engine/progress.hpp"
#include "kernels/buffer.hpp"

namespace shardrun {

class Executor;

class Resident {
 public:
  // The share of a rank's memory that it may take.
  static constexpr Index most_bytes(Index host_bytes) { return host_bytes / 8 * 3; }

  // Makes room, and drops what was held.
  void reserve(Index bytes);
  Index bytes() const { return memory_.bytes(); }
  bool holds(const Input& input) const { return key_ == input.key(); }

  // Reads this rank's share of `rows`, in place of what was held.
  void load(Executor& executor, const Input& input, Range rows);

  // Reads the start of this rank's shard, until there is no room or `pauses` is true. It leaves errors to a later read.
  void load_ahead(Executor& executor, const Input& input, const std::function<bool()>& pauses);

  // Reads any input, from memory where it can. Returns how many bytes came from files. Threads may call at once.
  Index read(const Input& input, const Region& region, std::byte* to) const;

 private:
  void fill(Executor& executor, const Input& input, Range elements, const std::function<bool()>& pauses,
            Progress::Stage* stage);

  Buffer memory_;
  std::string key_;
  Range elements_;
};

}  // namespace shardrun
