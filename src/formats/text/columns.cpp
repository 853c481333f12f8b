#include "formats/text/columns.hpp"

#include "core/error.hpp"

namespace shardrun::importing {

Columns::Columns(std::vector<Range> ranges, Index width, const std::string& file) : ranges_(std::move(ranges)) {
  if (ranges_.empty()) ranges_.push_back({0, width});
  for (Range& range : ranges_) {
    if (range.end == no_index) range.end = std::max(width, range.begin + 1);
    if (range.end > width) {
      throw bad_input("--columns asks for column {}, counted from 0, but {} has {} columns", range.end - 1, file,
                      width);
    }
    size_ += range.size();
    if (size_ > max_elements) throw bad_input("--columns asks for too many columns");
  }
  if (size_ == 0 && width > 0) throw bad_input("--columns keeps no column");
}

std::vector<Index> Columns::sources(Range kept) const {
  std::vector<Index> columns;
  Index first = 0;
  for (const Range& range : ranges_) {
    for (Index at = std::max(first, kept.begin); at < std::min(first + range.size(), kept.end); ++at)
      columns.push_back(range.begin + at - first);
    first += range.size();
  }
  return columns;
}

}  // namespace shardrun::importing
