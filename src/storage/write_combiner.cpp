#include "storage/write_combiner.hpp"

#include <utility>

namespace shardrun {
namespace {

constexpr Index segment_bytes = 1 << 18;
// Threads keep two or three open.
constexpr std::size_t most_held = 4;

}  // namespace

void WriteCombiner::write(const std::byte* from, Index bytes, Index offset) {
  if (bytes >= segment_bytes / 2) return write_(from, bytes, offset);
  for (Index at = offset, end = 0; at < offset + bytes; at = end) {
    end = std::min(offset + bytes, round_up(at + 1, segment_bytes));
    auto due = hold(from + (at - offset), {at, end});
    write_out(due);
  }
}

// Returns a segment that is full, or that has waited longest where there is no room.
std::list<WriteCombiner::Segment> WriteCombiner::hold(const std::byte* from, Range run) {
  const std::scoped_lock held(mutex_);
  const Index number = run.begin / segment_bytes;
  if (const auto found = std::ranges::find(held_, number, &Segment::number); found != held_.end()) {
    held_.splice(held_.begin(), held_, found);
  } else {
    if (spare_.empty()) spare_.push_back({0, Buffer::host(segment_bytes)});
    held_.splice(held_.begin(), spare_, spare_.begin());
    held_.front().number = number;
  }
  Segment& segment = held_.front();
  std::memcpy(segment.memory.data() + run.begin % segment_bytes, from, run.size());
  segment.runs.push_back(run);
  segment.bytes += run.size();

  std::list<Segment> due;
  if (segment.bytes >= segment_bytes) {
    due.splice(due.end(), held_, held_.begin());
  } else if (held_.size() > most_held) {
    due.splice(due.end(), held_, std::prev(held_.end()));
  }
  return due;
}

void WriteCombiner::write_out(std::list<Segment>& segments) {
  if (segments.empty()) return;
  for (Segment& segment : segments) {
    std::ranges::sort(segment.runs, {}, &Range::begin);
    std::vector<Range> joined;
    for (const Range run : std::exchange(segment.runs, {})) append_range(joined, run);
    for (const Range run : joined) write_(segment.memory.data() + run.begin % segment_bytes, run.size(), run.begin);
    segment.bytes = 0;
  }
  const std::scoped_lock held(mutex_);
  spare_.splice(spare_.begin(), segments);
}

void WriteCombiner::flush() {
  auto all = std::exchange(held_, {});
  write_out(all);
}

}  // namespace shardrun
