#include "array/time_bounds.hpp"

#include "array/calendar.hpp"
#include "core/error.hpp"
#include "formats/only_data.hpp"

namespace shardrun {

void inherit_time_scale(const Container& container, StoredArray& array, ChunkCache& cache) {
  Conventions& own = array.conventions;
  if (array.shape.empty() || array.shape.size() > 2 || array.shape.back() != 2) return;
  if (!own.calendar.empty() || (!own.units.empty() && !are_dates(own.units))) return;
  // Only the time points to its bounds, so it is looked for among their coordinates and by their name.
  std::vector<std::string> names = own.auxiliaries;
  if (const std::size_t mark = array.path.rfind('_'); mark != std::string::npos)
    names.push_back(array.path.substr(0, mark));
  if (array.shape.size() == 2 && !array.layout) {
    if (const auto axes = container.axes(array, cache); !axes.empty() && !axes.front().coordinate.empty())
      names.push_back(axes.front().coordinate);
  }
  for (const std::string& name : names) {
    const std::string path = path_beside(array.path, name);
    try {
      const Conventions time =
          container.describe({.path = path, .may_be_absent = true, .inspection = {0, 0}}, cache).stored.conventions;
      const auto is_this = [&](const std::string& bounds) { return path_beside(path, bounds) == array.path; };
      if (!are_dates(time.units) || std::ranges::none_of(time.companions, is_this)) continue;
      if (own.units.empty()) own.units = time.units;
      own.calendar = time.calendar;
      return;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what cannot be described, such as text, is no time
    }
  }
}

}  // namespace shardrun
