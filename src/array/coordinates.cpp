#include "array/coordinates.hpp"

#include "array/input.hpp"
#include "array/stack.hpp"

namespace shardrun {

std::vector<StoredAxis> axes_of(const Part& part, ChunkCache& cache) {
  std::vector<StoredAxis> axes = axes_of(part.stored, cache);
  if (part.is_reversed) std::ranges::reverse(axes);
  axes.resize(part.shape.size());
  return axes;
}

std::optional<Coordinate> read_coordinate(const Part& part, std::size_t axis, Range indices, ChunkCache& cache) {
  const auto axes = axes_of(part, cache);
  if (axis >= axes.size() || axes[axis].coordinate.empty()) return {};
  Part found;
  try {
    found = Part::of(part.stored.files[part.stored.holder].name, axes[axis].coordinate, {}, cache);
  } catch (const Error&) {
    // Coordinates may be text, such as the names of stations.
    part.for_each_file(&InputFile::require_unchanged);
    return {};
  }
  if (found.shape != Shape{part.shape[axis]}) return {};
  const Input input({std::make_shared<Stack>("", PackedList<Part>::of(found), cache)}, {}, {}, cache.limit());
  return Coordinate{.type = input.value_type(),
                    .values = input.read_numbers(Region::flat(indices)),
                    .units = found.stored.conventions.units,
                    .calendar = found.stored.conventions.calendar};
}

}  // namespace shardrun
