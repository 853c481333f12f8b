// Joins the small writes of many threads into large ones. A file takes one write at a time, so their number counts.
#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "core/region.hpp"
#include "kernels/buffer.hpp"

namespace shardrun {

class WriteCombiner {
 public:
  using Write = std::function<void(const std::byte* from, Index bytes, Index offset)>;

  explicit WriteCombiner(Write write) : write_(std::move(write)) {}

  // Threads may call at once.
  void write(const std::byte* from, Index bytes, Index offset);
  // Writes all that is held.
  void flush();

 private:
  struct Segment {
    Index number;
    Buffer memory;
    std::vector<Range> runs;  // in the file
    Index bytes = 0;
  };

  std::list<Segment> hold(const std::byte* from, Range run);
  void write_out(std::list<Segment>& segments);

  Write write_;
  std::mutex mutex_;
  std::list<Segment> held_;  // the latest first
  std::list<Segment> spare_;
};

}  // namespace shardrun
