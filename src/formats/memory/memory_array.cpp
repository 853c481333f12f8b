#include "formats/memory/memory_array.hpp"

#include "core/box.hpp"
#include "core/error.hpp"
#include "core/strided_copy.hpp"

namespace shardrun {

MemoryReader::MemoryReader(const std::string& name, MemoryArray array, std::unique_ptr<Backend> device)
    : array_(std::move(array)), device_(std::move(device)) {
  const Shape& shape = array_.shape;
  if (std::ssize(shape) > most_array_axes) throw bad_input("{} has more than {} axes", name, most_array_axes);
  if (claimed_count(shape) > max_elements) throw bad_input("{} has a negative length, or more than 2^54 values", name);
  if (array_.strides.empty()) array_.strides = dense_strides(shape, size_of(array_.type));
  if (array_.strides.size() != shape.size())
    throw bad_input("{} has {} axes, but {} strides", name, shape.size(), array_.strides.size());
  if (array_.data == nullptr && count_of(shape) > 0) throw bad_input("{} has values, but its pointer is null", name);
  if (!shape.empty()) return;
  array_.shape = {1};
  array_.strides = {0};
}

bool MemoryReader::is_dense() const {
  Index dense = size_of(array_.type);
  for (auto axis = std::ssize(array_.shape) - 1; axis >= 0; dense *= array_.shape[axis--]) {
    if (array_.shape[axis] > 1 && array_.strides[axis] != dense) return false;
  }
  return reinterpret_cast<std::uintptr_t>(array_.data) % size_of(array_.type) == 0;
}

void MemoryReader::read(const Region& region, void* to) const {
  const Index bytes = size_of(array_.type);
  const Index width = columns_of(array_.shape);
  const Range rows = Range{0, region.rows}.shifted(region.first / width);
  const Range columns = Range{0, region.columns}.shifted(region.first % width);
  for_each_box(array_.shape, rows, columns, [&](const Box& box, Index at) {
    Shape steps = dense_strides(box.count);
    steps.front() = region.columns;
    Index from = 0;
    std::vector<StridedCopy::Axis> axes;
    for (std::size_t axis = 0; axis < steps.size(); ++axis) {
      from += box.start[axis] * array_.strides[axis];
      axes.push_back({box.count[axis], array_.strides[axis], steps[axis] * bytes});
    }
    const auto copy = StridedCopy::of_values(from, static_cast<std::byte*>(to) + at * bytes, bytes, std::move(axes));
    if (array_.gpu < 0) return copy.copy_from(static_cast<const std::byte*>(array_.data));
    copy.fetch_with(std::bind_front(&MemoryReader::download, this));
  });
}

void MemoryReader::download(std::byte* to, Index bytes, Index offset) const {
  const std::scoped_lock held(device_mutex_);
  if (!device_) device_ = make_gpu_backend(array_.gpu);
  device_->copy(to, static_cast<const std::byte*>(array_.data) + offset, bytes);
  device_->wait();
}

}  // namespace shardrun
