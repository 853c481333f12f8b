#include "array/auxiliary.hpp"

#include "array/slice.hpp"
#include "array/stack.hpp"
#include "formats/only_data.hpp"

namespace shardrun {
namespace {

// Nothing unless each axis of the array is one of the whole's, with its name and length.
std::optional<std::vector<std::size_t>> axes_within(const Schema& array, const Schema& whole) {
  const auto all = whole.dimension_names();
  std::vector<std::size_t> axes;
  for (const std::string& name : array.dimension_names()) {
    const std::size_t axis = std::ranges::find(all, name) - all.begin();
    if (name.empty() || std::ranges::count(all, name) != 1 || whole.shape[axis] != array.shape[axes.size()]) return {};
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace

std::vector<Auxiliary> auxiliaries_beside(const Part& part, const Schema& whole, ChunkCache& cache) {
  std::vector<Auxiliary> found;
  for (const std::string& name : part.stored.conventions.auxiliaries) {
    if (std::ranges::count(whole.dimension_names(), name) > 0) continue;
    try {
      const Part own = Part::of(part.file, path_beside(part.path, name), {}, cache);
      const Conventions& conventions = own.stored.conventions;
      const auto values = std::make_shared<Stack>("", PackedList<Part>::of(own), cache);
      const auto axes = axes_within(values->schema(), whole);
      if (!axes || axes->empty()) continue;
      found.push_back(
          {.name = name.substr(name.rfind('/') + 1),
           .axes = *axes,
           .values = values,
           .meaning = {
               .units = conventions.units, .calendar = conventions.calendar, .attributes = conventions.descriptions}});
    } catch (const Error&) {
      // It may be text, or may have been dropped from the file.
      part.for_each_file(&InputFile::require_unchanged);
    }
  }
  return found;
}

std::vector<Auxiliary> auxiliaries_of(const Input& input) {
  if (input.is_flattened()) return {};
  const Source& source = *input.sources().front();
  if (input.rows() == input.rows_before_selection()) return source.auxiliaries();
  const Range rows = input.rows_of_sources();
  AxisPicks picks = Subscript().apply_to(source.schema().shape, source.name());
  picks.taken.at(0) = {rows.begin, rows.size()};
  return sliced(source.auxiliaries(), picks);
}

std::vector<Auxiliary> sliced(std::vector<Auxiliary> auxiliaries, const AxisPicks& picks) {
  for (Auxiliary& auxiliary : auxiliaries) {
    AxisPicks own;
    for (const std::size_t axis : std::exchange(auxiliary.axes, {})) {
      if (const auto place = std::ranges::find(picks.axes, std::optional(axis)); place != picks.axes.end()) {
        auxiliary.axes.push_back(place - picks.axes.begin());
        own.axes.emplace_back(own.taken.size());
      }
      own.taken.push_back(picks.taken[axis]);
    }
    auxiliary.values = std::make_shared<Slice>(auxiliary.values, std::move(own));
  }
  std::erase_if(auxiliaries, [](const Auxiliary& auxiliary) { return auxiliary.axes.empty(); });
  return auxiliaries;
}

}  // namespace shardrun
