#include "ops/kmeans/batch_cache.hpp"

#include "kernels/kmeans/search.hpp"

namespace shardrun::kmeans {

BatchCache::BatchCache(Points& points, const Schedule& schedule, Coding coding)
    : points_(points),
      batching_(schedule.batching()),
      coding_(coding),
      last_(schedule.steps()),
      batch_bytes_(batch_bytes(schedule, coding)),
      capacity_(std::clamp<Index>(points.cache_bytes() / batch_bytes_ + 1, 1, batches_used(schedule))),
      memory_(points.executor().lead().backend().allocate(capacity_ * batch_bytes_)) {}

Codes BatchCache::codes_at(Index place) const {
  return Codes::at(memory_.data() + place * batch_bytes_, coding_, batching_.slots());
}

Codes BatchCache::batch(Index number) {
  const Index batch = number % batching_.per_pass;
  if (!held_.contains(batch)) {
    const Index count = std::min(capacity_, std::max<Index>(last_ + 1 - number, 1));
    load(count == batching_.per_pass ? Range{0, count} : Range{batch, std::min(batch + count, batching_.per_pass)});
  }
  return codes_at(batch - held_.begin);
}

void BatchCache::load(Range batches) {
  Executor& executor = points_.executor();
  held_ = {};
  // An empty slot has no weight. One rank has each other slot and the rest have zero bits, so adding them copies it.
  const Range bytes{0, batches.size() * batch_bytes_};
  executor.for_each_share({0, bytes.size() / 256}, 16, [&](Worker& worker, Range lines) {
    worker.backend().fill(memory_.data() + 256 * lines.begin, 0, 256 * lines.size());
  });
  points_.rows().read_slots(batching_, batches, [&](Worker& worker, const Batch& rows, Index batch, Range slots) {
    worker.backend().kmeans().search().encode_rows(rows, points_.space(), points_.weight_scale(),
                                                   codes_at(batch - batches.begin).slice(slots.begin, slots.size()));
  });
  executor.combine(memory_.data<std::int64_t>(), memory_.data<std::int64_t>(), bytes.size() / 8, Combine::sum);
  held_ = batches;
}

}  // namespace shardrun::kmeans
