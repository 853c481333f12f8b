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

CallerCoordinate caller_coordinate(const std::string& owner, const AxisCoordinate& coordinate) {
  return {coordinate.data,
          {.type = checked_type("a coordinate of " + owner, coordinate.dtype),
           .units = coordinate.units,
           .calendar = coordinate.calendar,
           .attributes = coordinate.attributes},
          coordinate.labels};
}

AxisCoordinate public_coordinate(ResultCoordinate& own) {
  const std::shared_ptr<CoordinateValues>& values = own.numbers;
  if (!values) return {.labels = std::move(own.labels)};
  values->bytes.reserve(1);  // null would mean that there is no coordinate
  AxisCoordinate coordinate{.data = {values, values->bytes.data()}, .dtype = static_cast<Dtype>(values->type)};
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
  for (const AxisCoordinate& coordinate : view.coordinates)
    array.coordinates.push_back(caller_coordinate(name, coordinate));
  for (const AuxiliaryCoordinate& each : view.auxiliaries)
    array.auxiliaries.push_back({each.name, each.axes, caller_coordinate(name, each.positions), each.missing});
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
      array.coordinates.push_back(public_coordinate(shard.coordinates[axis]));
    }
    if (!spec.column_names.empty() && spec.shape.size() == 2) {
      array.dimension_names.resize(2);
      array.coordinates.resize(2);
      array.coordinates[1].labels = spec.column_names;
    }
    for (ResultCoordinate& each : shard.auxiliaries)
      array.auxiliaries.push_back({each.name, each.axes, public_coordinate(each)});
  }
  return arrays;
}

}  // namespace shardrun
