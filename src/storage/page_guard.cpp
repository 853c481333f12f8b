#include "storage/page_guard.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace shardrun {
namespace {

const Index page_bytes = ::sysconf(_SC_PAGESIZE);
constexpr Index most_held_bytes = Index{2} << 20;

void unite(std::vector<Range>& runs, Range added) {
  std::erase_if(runs, [&](Range run) {
    const bool touches = run.begin <= added.end && added.begin <= run.end;
    if (touches) added = {std::min(run.begin, added.begin), std::max(run.end, added.end)};
    return touches;
  });
  runs.insert(std::ranges::lower_bound(runs, added.begin, {}, &Range::begin), added);
}

}  // namespace

void PageGuard::write(const std::byte* from, Index bytes, Index offset) {
  const Index end = offset + bytes;
  const Index whole_begin = std::min(round_up(offset, page_bytes), end);
  const Index whole_end = std::max(end - end % page_bytes, whole_begin);
  file_.write(from + (whole_begin - offset), whole_end - whole_begin, whole_begin);
  const std::scoped_lock held(mutex_);
  hold(from, {offset, whole_begin});
  hold(from + (whole_end - offset), {whole_end, end});
  if (std::ssize(held_) * page_bytes > most_held_bytes) write_held();
}

void PageGuard::hold(const std::byte* from, Range run) {
  if (run.size() == 0) return;
  const Index start = run.begin - run.begin % page_bytes;
  Page& page = held_[start];
  page.bytes.resize(page_bytes);
  std::memcpy(&page.bytes[run.begin - start], from, run.size());
  unite(page.runs, run);
  if (page.runs.front().size() < page_bytes) return;
  file_.write(page.bytes.data(), page_bytes, start);
  held_.erase(start);
}

void PageGuard::write_held() {
  File synchronous;
  for (const auto& [start, page] : std::exchange(held_, {})) {
    for (const Range run : page.runs) {
      const std::byte* from = &page.bytes[run.begin - start];
      if (!synchronous && file_.write_locked(from, run.size(), run.begin)) continue;
      // Linux never widens a synchronous write either, so that serves where the server gives no locks.
      if (!synchronous) synchronous = File(file_.descriptor_path(), O_WRONLY | O_DSYNC, file_.name());
      synchronous.write(from, run.size(), run.begin);
    }
  }
}

void PageGuard::flush() {
  const std::scoped_lock held(mutex_);
  write_held();
}

}  // namespace shardrun
