#include "ops/kmeans/trainer.hpp"

#include "core/bytes.hpp"
#include "ops/kmeans/relocation.hpp"

namespace shardrun {

template <class Archive>
void serialize(Archive& archive, ClusterMoments& moments) {
  archive(moments.mass, moments.removal_cost, moments.heir_mass, moments.offset_sizes, moments.offset_squares,
          moments.offset_cubes, moments.cost, moments.rounding_cost, moments.inverse_axis_norm, moments.heir);
}

}  // namespace shardrun

namespace shardrun::kmeans {
namespace {

// This is part of a checkpoint's format.
struct SavedTraining {
  Index step = 0;
  bool is_precise = false;
  std::vector<float> centroids;
  std::vector<float> axes;
  std::vector<ClusterMoments> moments;
  Cells::Layout cells;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(step, is_precise, centroids, axes, moments, cells);
  }
};

Index learner_bytes(Index k, Coding coding) { return k * (8 * coding.width + Index{sizeof(ClusterMoments)}); }

Index floats_of_segments(Index slots, Coding coding) { return ceil_div(slots, segment_rows) * segment_floats(coding); }

Index sorted_batch_bytes(Index slots, Index k, Coding coding) {
  return slots * Index{sizeof(Match) + sizeof(Member) + 4} + 4 * (floats_of_segments(slots, coding) + k + 1);
}

std::vector<Index> starts_of_shares(Index count, int ranks) {
  std::vector<Index> starts{0};
  for (int rank = 0; rank < ranks; ++rank) starts.push_back(Range{0, count}.share(rank, ranks).end);
  return starts;
}

// Ranks divide the update where that saves more time than exchanging the centroids takes, which on GPUs it does not.
// A collective call.
bool pays_to_divide_update(Executor& executor, Index rows_a_cluster) {
  World& world = executor.world();
  const bool pays_here = !executor.on_gpu() && rows_a_cluster >= 16 * executor.budget().workers;
  return world.size() > 1 && world.combined(pays_here ? 1 : 0, Combine::min) == 1;
}

}  // namespace

Trainer::Trainer(Points& points, Index k, std::optional<double> passes, Random random)
    : points_(points),
      executor_(points.executor()),
      random_(random),
      schedule_(points.count(), points.space().columns, k, passes, random.stream(0)),
      divides_update_(pays_to_divide_update(executor_, schedule_.batching().slots() / k)),
      coding_(Coding::usual(points.space().columns)) {
  Backend& backend = executor_.lead().backend();
  model_memory_ = backend.allocate(learner_bytes(k, coding_));
  batch_memory_ = backend.allocate(sorted_batch_bytes(schedule_.batching().slots(), k, coding_));
  // Pinning takes longer than all the copies of a small model's moments.
  const Index moment_bytes = k * Index{sizeof(ClusterMoments)};
  reviewed_moments_ = moment_bytes < 1 << 19 ? Buffer::host(moment_bytes) : backend.allocate_staging(moment_bytes);
  backend.fill(model_memory_.data(), 0, model_memory_.bytes());
  auto* values = model_memory_.data<float>();
  learner_ = {.k = k,
              .centroids = {values, coding_.width},
              .axes = {values + k * coding_.width, coding_.width},
              .moments = reinterpret_cast<ClusterMoments*>(values + 2 * k * coding_.width)};
  use(coding_);
}

void Trainer::add_to(Footprint& footprint, const Input& input, Index k, std::optional<double> passes) {
  const Schedule schedule(input.rows(), input.columns(), k, passes);
  const Coding widest = Coding::precise(input.columns());  // any training may come to need it
  const Index slots = schedule.batching().slots();
  const auto cell_bytes = [&](Coding coding) { return Cells::bytes(k, coding, schedule.probes() > 0); };
  footprint.model_bytes +=
      learner_bytes(k, widest) + std::max(cell_bytes(widest), cell_bytes(Coding::usual(input.columns()))) +
      sorted_batch_bytes(slots, k, widest) + 24 * slots + 128 * k + BatchCache::batch_bytes(schedule, widest);
  footprint.cache_bytes =
      BatchCache::batches_used(schedule) * BatchCache::batch_bytes(schedule, Coding::usual(input.columns()));
}

void Trainer::use(Coding coding) {
  coding_ = coding;
  batches_.emplace(points_, schedule_, coding);
  cells_.emplace(executor_, learner_.k, coding, learner_.centroids, schedule_.probes() > 0);
}

// Takes one random row from each of k even shares of the first batch. Later batches make up for rows of no weight.
void Trainer::start_from_rows() {
  Worker& lead = executor_.lead();
  const Random random = random_.stream(1);
  Index taken = 0;
  for (Index batch = 0; taken < learner_.k && batch < schedule_.batching().per_pass; ++batch) {
    const Codes rows = batches_->batch(batch);
    std::vector<Index> usable;
    usable.reserve(rows.count);
    Index slot = 0;
    for (const float weight : lead.download(rows.weights, rows.count)) {
      if (weight > 0) usable.push_back(slot);
      ++slot;
    }
    std::vector<Pick> picks(std::min(learner_.k - taken, std::ssize(usable)));
    for (Index i = 0; i < std::ssize(picks); ++i, ++taken) {
      const Range share{i * std::ssize(usable) / std::ssize(picks), (i + 1) * std::ssize(usable) / std::ssize(picks)};
      picks[i] = {usable[share.begin + random.below(taken, share.size())], taken};
    }
    lead.backend().kmeans().training().take_centroids(rows, lead.upload(slot::picks, picks), std::ssize(picks),
                                                      learner_);
  }
  cells_->build(random_.stream(2));
}

void Trainer::start_from(const Centroids& centroids) {
  const View values{centroids.data(), Type::f64, learner_.k, coding_.columns};
  executor_.lead().backend().kmeans().search().frame(values, points_.space(), learner_.centroids);
  cells_->build(random_.stream(2));
}

std::string Trainer::state() const {
  Backend& backend = executor_.lead().backend();
  return to_bytes(SavedTraining{.step = step_,
                                .is_precise = coding_.is_precise,
                                .centroids = copy_to_host(backend, learner_.centroids.values, coordinates()),
                                .axes = copy_to_host(backend, learner_.axes.values, coordinates()),
                                .moments = copy_to_host(backend, learner_.moments, learner_.k),
                                .cells = cells_->layout()});
}

void Trainer::restore(const std::string& state) {
  auto saved = from_bytes<SavedTraining>(state);
  Backend& backend = executor_.lead().backend();
  step_ = saved.step;
  if (saved.is_precise != coding_.is_precise) use(Coding::precise(coding_.columns));
  copy_to_device(backend, saved.centroids, learner_.centroids.values);
  copy_to_device(backend, saved.axes, learner_.axes.values);
  copy_to_device(backend, saved.moments, learner_.moments);
  cells_->restore(std::move(saved.cells));
}

SortedBatch Trainer::sorted(const Codes& rows) const {
  auto* matches = batch_memory_.data<Match>();
  auto* members = reinterpret_cast<Member*>(matches + rows.count);
  auto* segment_sums = reinterpret_cast<float*>(members + rows.count);
  auto* slots = reinterpret_cast<int*>(segment_sums + floats_of_segments(rows.count, coding_));
  return {.rows = rows,
          .matches = matches,
          .slots = slots,
          .starts = slots + rows.count,
          .members = members,
          .segment_sums = segment_sums};
}

void Trainer::search(const Codes& rows) {
  const World& world = executor_.world();
  auto* matches = batch_memory_.data<Match>();
  const Index room = std::max(points_.batch_bytes(), executor_.budget().worker_bytes / 2);
  const Range mine = Range{0, rows.count}.share(world.rank(), world.size());
  // Whole tiles of rows keep the CPU's vectors full.
  constexpr Index tile = 64;
  const Index work = tile * std::min<Index>(learner_.k + 32, 2048) * (coding_.width + 32) / 32;
  executor_.for_each_share({0, mine.pieces(tile)}, work, [&](Worker& worker, Range tiles) {
    const Range slots = mine.overlap(Range{tiles.begin * tile, tiles.end * tile}.shifted(mine.begin));
    cells_->search(worker, rows.slice(slots.begin, slots.size()), schedule_.probes(), room, matches + slots.begin);
  });
  executor_.gather_parts(matches, starts_of_shares(rows.count, world.size()), sizeof(Match));
}

void Trainer::update(const SortedBatch& batch) {
  const World& world = executor_.world();
  executor_.lead().backend().kmeans().training().sort(batch, learner_.k);
  const Range labels = divides_update_ ? Range{0, learner_.k}.share(world.rank(), world.size()) : Range{0, learner_.k};
  const Range rows =
      divides_update_ ? Range{batch.starts[labels.begin], batch.starts[labels.end]} : Range{0, batch.rows.count};
  const Index row_work = coding_.width + 16;
  executor_.for_each_share(rows, row_work, [&](Worker& worker, Range some) {
    worker.backend().kmeans().training().find_members(batch, some.begin, some.size(), learner_);
  });
  const Range segments{ceil_div(rows.begin, segment_rows), ceil_div(rows.end, segment_rows)};
  executor_.for_each_share(segments, segment_rows * row_work, [&](Worker& worker, Range some) {
    worker.backend().kmeans().training().sum_segments(batch, some.begin, some.size(), learner_);
  });
  const Index rows_a_cluster = std::min<Index>(batch.rows.count / learner_.k, segment_rows);
  executor_.for_each_share(labels, (rows_a_cluster + 2) * row_work, [&](Worker& worker, Range some) {
    worker.backend().kmeans().training().learn(batch, as_labels(some), schedule_.memory(step_), learner_);
  });
  if (!divides_update_) return;
  const auto starts = starts_of_shares(learner_.k, world.size());
  executor_.gather_parts(learner_.centroids.values, starts, 4 * coding_.width);
  executor_.gather_parts(learner_.axes.values, starts, 4 * coding_.width);
  executor_.gather_parts(learner_.moments, starts, sizeof(ClusterMoments));
}

void Trainer::step() {
  executor_.world().throw_if_stopped();
  executor_.progress().show();
  const SortedBatch batch = sorted(batches_->batch(step_ + 1));
  // A review goes by the moments before this step, so that the host can plan while a GPU computes.
  if (schedule_.reviews(step_)) {
    executor_.lead().backend().copy(reviewed_moments_.data(), learner_.moments, reviewed_moments_.bytes());
    executor_.lead().backend().wait();
  }
  search(batch.rows);
  update(batch);
  project_on_sphere();
  schedule_.reviews(step_) ? review({reviewed_moments_.data<ClusterMoments>(), static_cast<std::size_t>(learner_.k)})
                           : cells_->encode();
  ++step_;
}

void Trainer::project_on_sphere() {
  if (!points_.is_cosine()) return;
  executor_.for_each_share({0, learner_.k}, 4 * coding_.width, [&](Worker& worker, Range labels) {
    worker.backend().kmeans().training().project_on_sphere(learner_, as_labels(labels), points_.space());
  });
}

void Trainer::review(std::span<const ClusterMoments> moments) {
  Worker& lead = executor_.lead();
  if (!coding_.is_precise && is_rounding_coarse(moments)) {
    // The moments tell of the rounding more than of the data, so they start again.
    use(Coding::precise(coding_.columns));
    lead.backend().fill(learner_.moments, 0, learner_.k * Index{sizeof(ClusterMoments)});
    return cells_->build(random_.stream(2));
  }
  if (schedule_.relocates(step_)) {
    const auto splits = plan_relocations(moments);
    auto* on_device = lead.scratch<Split>(slot::splits, most_relocations(learner_.k));
    copy_to_device(lead.backend(), splits, on_device);
    lead.backend().kmeans().training().split(on_device, std::ssize(splits), learner_);
  }
  cells_->regroup();
}

void Trainer::finish(Centroids& centroids) {
  executor_.for_each_share({0, learner_.k}, 4 * coding_.width, [&](Worker& worker, Range labels) {
    worker.backend().kmeans().training().unframe(learner_, as_labels(labels), points_.space(), centroids.data());
    points_.normalize(worker, centroids.data() + labels.begin * coding_.columns, labels.size());
  });
  executor_.lead().backend().wait();
  batches_.reset();
}

std::vector<Removal> Trainer::cheapest_removals(std::size_t count, double weight) const {
  const auto moments = copy_to_host(executor_.lead().backend(), learner_.moments, learner_.k);
  const double frame_scale = points_.space().frame.scale;
  const double factor = weight / total_of(moments, &ClusterMoments::mass) / frame_scale / frame_scale;
  std::vector<Removal> removals;
  for (const Label label : cheapest_to_remove(moments, count)) {
    const ClusterMoments& own = moments[label];
    const Label heir = own.mass > 0 ? own.heir : no_label;
    const double share = heir == no_label ? 0 : own.mass / (double{own.mass} + moments[heir].mass);
    removals.push_back({label, heir, share, own.removal_cost > 0 ? removal_price(moments, own) * factor : 0});
  }
  return removals;
}

}  // namespace shardrun::kmeans
