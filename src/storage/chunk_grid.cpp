#include "storage/chunk_grid.hpp"

namespace shardrun {
namespace {

// Cuts a box along the borders of the chunks, one axis after another.
struct Cutter {
  const ChunkGrid& grid;
  const Box& box;
  Index value_bytes;
  std::vector<StridedCopy::Axis> axes;
  const std::function<void(Index, const StridedCopy&)>& visit;

  void cut(std::size_t axis, Index chunk, Index from, std::byte* to) {
    if (axis == axes.size()) {
      StridedCopy block{from, to, value_bytes};
      std::for_each(axes.rbegin(), axes.rend(), [&](StridedCopy::Axis outer) { block.repeat(outer); });
      return visit(chunk, block);
    }
    const Index length = grid.shape[axis];
    const Index end = box.start[axis] + box.count[axis];
    chunk = chunk * grid.along(axis) + box.start[axis] / length;
    for (Index at = box.start[axis], within = at % length; at < end; at += axes[axis].count, within = 0) {
      axes[axis].count = std::min(end - at, length - within);
      cut(axis + 1, chunk++, from + within * axes[axis].from_step, to + (at - box.start[axis]) * axes[axis].to_step);
    }
  }
};

}  // namespace

Index ChunkGrid::per_layer() const {
  Index chunks = 1;
  for (std::size_t axis = 1; axis < extent.size(); ++axis) chunks *= along(axis);
  return chunks;
}

Index ChunkGrid::span() const {
  Index span = 1;
  for (Index axis = std::ssize(extent) - 1, stride = 1; axis > 0; stride *= extent[axis--])
    span += (std::min(extent[axis], shape[axis]) - 1) * stride;
  return span;
}

Box ChunkGrid::box_of(Index chunk) const {
  Box box{extent, extent};
  for (auto axis = std::ssize(extent) - 1; axis >= 0; chunk /= along(axis--)) {
    box.start[axis] = chunk % along(axis) * shape[axis];
    box.count[axis] = std::min(shape[axis], extent[axis] - box.start[axis]);
  }
  return box;
}

Index ChunkGrid::chunk_at(const Shape& place) const {
  Index chunk = 0;
  for (std::size_t axis = 0; axis < extent.size(); ++axis) {
    if (!Range{0, extent[axis]}.contains(place[axis])) return no_index;
    chunk = chunk * along(axis) + place[axis] / shape[axis];
  }
  return chunk;
}

ChunkGrid ChunkGrid::of_values(Index values) const {
  ChunkGrid grid = *this;
  grid.extent.push_back(values);
  grid.shape.push_back(values);
  return grid;
}

void ChunkGrid::for_each_block(const Region& region, std::byte* to, Index value_bytes, Index element_bytes,
                               const std::function<void(Index, const StridedCopy&)>& visit) const {
  Shape steps(shape.size(), value_bytes);
  for (Index axis = std::ssize(shape) - 2, step = element_bytes; axis >= 0; step *= shape[axis--]) steps[axis] = step;
  const auto cut = [&](const Box& box, Index offset, Index row_length) {
    Cutter cutter{*this, box, value_bytes, std::vector<StridedCopy::Axis>(extent.size()), visit};
    for (Index axis = std::ssize(extent) - 1, step = value_bytes; axis >= 0; step *= box.count[axis--])
      cutter.axes[axis] = {1, steps[axis], axis == 0 ? row_length * value_bytes : step};
    cutter.cut(0, 0, 0, to + offset * value_bytes);
  };
  const Index columns = columns_of(extent);
  const Index first_column = region.first % columns;
  if (region.is_one_run() || region.stride != columns || first_column + region.columns > columns) {
    return region.for_each_run([&](Range run, Index offset) {
      for_each_box(extent, run, [&](const Box& box, Index at) { cut(box, offset + at, columns); });
    });
  }
  for_each_box(std::span(extent).subspan(1), {first_column, first_column + region.columns}, [&](Box box, Index at) {
    box.start.insert(box.start.begin(), region.first / columns);
    box.count.insert(box.count.begin(), region.rows);
    cut(box, at, region.columns);
  });
}

}  // namespace shardrun
