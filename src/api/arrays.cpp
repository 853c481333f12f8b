#include "api/arrays.hpp"

#include "api/callers_gpu.hpp"

namespace shardrun {
namespace {

// The public enumeration repeats the inner one, so that the public headers stand alone.
static_assert(static_cast<std::size_t>(Dtype::bfloat16) + 1 == type_names.size());
static_assert(static_cast<Type>(Dtype::uint8) == Type::u8 && static_cast<Type>(Dtype::float16) == Type::f16);

Type checked_type(const std::string& name, Dtype dtype) {
  if (static_cast<std::size_t>(dtype) >= type_names.size()) throw bad_input("{} has an unknown type", name);
  return static_cast<Type>(dtype);
}

AxisCoordinate public_coordinate(std::optional<CoordinateValues> values) {
  if (!values) return {};
  const auto bytes = std::make_shared<std::vector<std::byte>>(std::move(values->bytes));
  bytes->reserve(1);  // null would mean that there is no coordinate
  AxisCoordinate coordinate{.data = {bytes, bytes->data()}, .dtype = static_cast<Dtype>(values->type)};
  for (const auto& [name, value] : values->attributes) {
    const auto* text = std::get_if<std::string>(&value);
    if (text == nullptr) continue;
    (name == "units" ? coordinate.units : (name == "calendar" ? coordinate.calendar : coordinate.attributes[name])) =
        *text;
  }
  return coordinate;
}

std::shared_ptr<void> shared_memory(Buffer memory, int gpu) {
  // Without a current device, freeing would make a context on GPU 0.
  const std::shared_ptr<Buffer> owner(new Buffer(std::move(memory)), [gpu](const Buffer* owned) {
    std::optional<CallersGpu> restored;
    if (gpu >= 0) {
      restored.emplace();
      use_gpu(gpu);
    }
    delete owned;
  });
  return {owner, owner->data()};
}

}  // namespace

CallerArray caller_array(const std::string& name, const ArrayView& view) {
  CallerArray array{.values = {view.data, checked_type(name, view.dtype), view.shape, view.strides, view.gpu},
                    .dimension_names = view.dimension_names,
                    .units = view.units,
                    .name = view.name,
                    .nan_is_missing = view.nan_is_missing,
                    .is_boolean = view.is_boolean};
  if (view.mask != nullptr) array.mask = {view.mask, Type::u8, view.shape, view.mask_strides, view.gpu};
  for (const AxisCoordinate& coordinate : view.coordinates) {
    array.coordinates.push_back({coordinate.data,
                                 {.type = checked_type("a coordinate of " + name, coordinate.dtype),
                                  .units = coordinate.units,
                                  .calendar = coordinate.calendar,
                                  .attributes = coordinate.attributes}});
  }
  return array;
}

std::map<std::string, Array> arrays_of(std::vector<ResultShard> shards, int gpu) {
  const bool has_names = std::ranges::any_of(shards, [](const ResultShard& shard) {
    return std::ranges::any_of(shard.target.spec.dimensions,
                               [](const Dimension& axis) { return !axis.name.empty() && !axis.is_made_up; });
  });
  std::map<std::string, Array> arrays;
  for (ResultShard& shard : shards) {
    const DatasetSpec& spec = shard.target.spec;
    Array& array = arrays[spec.name] = {.data = shared_memory(std::move(shard.memory), gpu),
                                        .dtype = static_cast<Dtype>(spec.type),
                                        .shape = spec.shape,
                                        .gpu = gpu,
                                        .first_row = shard.rows.begin,
                                        .all_rows = rows_of(spec.shape),
                                        .fill_bits = spec.fill_bits,
                                        .units = spec.units};
    if (!array.shape.empty()) array.shape.front() = shard.rows.size();
    for (std::size_t axis = 0; has_names && axis < spec.dimensions.size(); ++axis) {
      array.dimension_names.push_back(spec.dimensions[axis].name);
      array.coordinates.push_back(public_coordinate(std::move(shard.coordinates[axis])));
    }
  }
  return arrays;
}

std::vector<Dimension> dimensions_of(const Array& array, const std::function<std::string(const std::string&)>& gather) {
  std::vector<Dimension> dimensions;
  for (std::size_t axis = 0; axis < std::min(array.dimension_names.size(), array.shape.size()); ++axis) {
    Dimension& dimension = dimensions.emplace_back(Dimension{.name = array.dimension_names[axis]});
    if (axis >= array.coordinates.size() || !array.coordinates[axis].data) continue;
    const AxisCoordinate& coordinate = array.coordinates[axis];
    const Type type = checked_type("the coordinate " + dimension.name, coordinate.dtype);
    std::string bytes(static_cast<const char*>(coordinate.data.get()), array.shape[axis] * size_of(type));
    if (axis == 0) bytes = gather(bytes);
    Attributes attributes(coordinate.attributes.begin(), coordinate.attributes.end());
    if (!coordinate.units.empty()) attributes["units"] = coordinate.units;
    if (!coordinate.calendar.empty()) attributes["calendar"] = coordinate.calendar;
    dimension.coordinate =
        Dimension::reader_of(CoordinateValues::of(type, std::vector(bytes.begin(), bytes.end()), attributes));
  }
  return dimensions;
}

}  // namespace shardrun
