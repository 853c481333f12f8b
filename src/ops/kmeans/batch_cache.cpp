#include "ops/kmeans/batch_cache.hpp"

#include <numeric>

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

// A batch's rows rise with its slots, so each rank has encoded one range of them.
void BatchCache::gather(Range batches) {
  Executor& executor = points_.executor();
  std::vector<Index> first_rows = executor.world().gather(points_.rows().source().range.size());
  first_rows.push_back(0);
  std::exclusive_scan(first_rows.begin(), first_rows.end(), first_rows.begin(), Index{0});
  for (Index batch = batches.begin; batch < batches.end; ++batch) {
    std::vector<Index> starts = first_rows;
    for (Index& start : starts) start = batching_.first_slot_from(batch, start);
    const Codes codes = codes_at(batch - batches.begin);
    executor.gather_parts(codes.values, starts, coding_.value_bytes());
    executor.gather_parts(codes.scales, starts, sizeof(CodeScale));
    executor.gather_parts(codes.weights, starts, sizeof(float));
  }
}

void BatchCache::load(Range batches) {
  Executor& executor = points_.executor();
  held_ = {};
  // An empty slot has no weight.
  const Range bytes{0, batches.size() * batch_bytes_};
  executor.for_each_share({0, bytes.size() / 256}, 16, [&](Worker& worker, Range lines) {
    worker.backend().fill(memory_.data() + 256 * lines.begin, 0, 256 * lines.size());
  });
  points_.rows().read_slots(batching_, batches, [&](Worker& worker, const Batch& rows, Index batch, Range slots) {
    worker.backend().kmeans().search().encode_rows(rows, points_.space(), points_.weight_scale(),
                                                   codes_at(batch - batches.begin).slice(slots.begin, slots.size()));
  });
  if (executor.world().size() > 1) gather(batches);
  held_ = batches;
}

}  // namespace shardrun::kmeans
