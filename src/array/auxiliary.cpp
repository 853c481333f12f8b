#include "array/auxiliary.hpp"

#include "array/slice.hpp"
#include "array/stack.hpp"
#include "core/text.hpp"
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

std::string slice_text_of(const Progression& taken) {
  if (taken.count == 0) return "0:0";
  const Index stop = taken.at(taken.count - 1) + (taken.step > 0 ? 1 : -1);
  return fmt::format("{}:{}:{}", taken.first, stop < 0 ? "" : fmt::to_string(stop), taken.step);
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
  const auto subscript = Subscript::parse(fmt::format("[{}:{}]", rows.begin, rows.end));
  return sliced(source.auxiliaries(), subscript->apply_to(source.schema().shape, source.name()));
}

std::vector<Auxiliary> sliced(std::vector<Auxiliary> auxiliaries, const AxisPicks& picks) {
  for (Auxiliary& auxiliary : auxiliaries) {
    std::vector<std::string> items;
    for (const std::size_t axis : std::exchange(auxiliary.axes, {})) {
      const std::size_t place = std::ranges::find(picks.axes, std::optional(axis)) - picks.axes.begin();
      const bool stays = place < picks.axes.size();
      items.push_back(stays ? slice_text_of(picks.taken[axis]) : fmt::to_string(picks.taken[axis].first));
      if (stays) auxiliary.axes.push_back(place);
    }
    auxiliary.values =
        std::make_shared<Slice>(auxiliary.values, *Subscript::parse(fmt::format("[{}]", fmt::join(items, ","))));
  }
  std::erase_if(auxiliaries, [](const Auxiliary& auxiliary) { return auxiliary.axes.empty(); });
  return auxiliaries;
}

}  // namespace shardrun
