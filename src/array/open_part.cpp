#include "array/open_part.hpp"

namespace shardrun {

OpenPart::OpenPart(std::shared_ptr<const Part> part, ChunkCache& cache)
    : part_(std::move(part)), read_values_(open_array(part_->stored, cache)) {
  if (part_->mask) read_mask_ = open_array(*part_->mask, cache);
  if (part_->padding() > 0) stored_places_.emplace(spans_of_box(part_->stored.shape), part_->shape);
}

void OpenPart::read(const Region& region, void* to) const {
  if (region.size() == 0) return;
  // Where only rows are lacking, the others have the places that they are stored at.
  const bool is_all_stored = !stored_places_ || (stored_places_->is_contiguous() &&
                                                 region.element(region.size() - 1) < stored_places_->size());
  is_all_stored ? read_stored(region, static_cast<std::byte*>(to)) : read_padded(region, static_cast<std::byte*>(to));
}

void OpenPart::read_padded(const Region& region, std::byte* to) const {
  const Index bytes = size_of(part_->packing.type());
  part_->packing.mark_missing(to, region.size());
  region.for_each_run([&](Range run, Index offset) {
    stored_places_->for_each_region(stored_places_->ordinals_within(run), [&](const Region& places, Index ordinal) {
      // The runs are read end to end, and then moved apart from the last one on.
      std::byte* first = to + (offset + places.first - run.begin) * bytes;
      read_stored(Region::flat({ordinal, ordinal + places.size()}), first);
      for (Index row = places.rows - 1; row > 0; --row) {
        std::memmove(first + row * places.stride * bytes, first + row * places.columns * bytes, places.columns * bytes);
      }
      for (Index row = 0; row + 1 < places.rows; ++row)
        part_->packing.mark_missing(first + (row * places.stride + places.columns) * bytes,
                                    places.stride - places.columns);
    });
  });
}

void OpenPart::read_stored(const Region& region, std::byte* to) const {
  const Packing& packing = part_->packing;
  read_values_(region, to);
  std::vector<std::uint8_t> mask(read_mask_ ? region.size() : 0);
  if (read_mask_) read_mask_(region, mask.data());
  if (const Index at = packing.unpack(to, region.size(), mask); at != no_index) {
    const Index element = stored_places_ ? stored_places_->place_of(region.element(at)) : region.element(at);
    throw packing.overflow_at(part_->describe_stored(element));
  }
}

}  // namespace shardrun
