#include "ops/kmeans/clustering.hpp"

#include "ops/kmeans/score_sum.hpp"
#include "ops/kmeans/shortlist.hpp"

namespace shardrun::kmeans {
namespace {

// Both lists are sorted, and padded to one length with candidates that come last.
void keep_best(std::span<const std::byte> from, std::span<std::byte> into) {
  const auto* theirs = reinterpret_cast<const Candidate*>(from.data());
  auto* mine = reinterpret_cast<Candidate*>(into.data());
  const auto count = static_cast<Index>(into.size() / sizeof(Candidate));
  Index kept = 0;
  Index taken = 0;
  while (kept + taken < count) ++(theirs[taken] < mine[kept] ? taken : kept);
  // From the back, which needs no other memory.
  while (taken > 0) {
    Candidate& last = mine[kept + taken - 1];
    last = kept > 0 && theirs[taken - 1] < mine[kept - 1] ? mine[--kept] : theirs[--taken];
  }
}

}  // namespace

Clustering::Clustering(Points& points, Centroids& centroids)
    : points_(points),
      executor_(points.executor()),
      centroids_(centroids),
      mine_{nullptr, static_cast<int>(centroids.capacity()), points.space().columns, points.sum_format(),
            points.is_weighted()} {
  const Index copies = executor_.world().size() == 1 ? 1 : 2;
  words_ = executor_.lead().backend().allocate(8 * copies * mine_.word_count());
  header_words_.resize(mine_.header_words());
  header_ = all_ = mine_;
  mine_.words = words_.data<std::int64_t>();
  all_.words = mine_.words + (copies - 1) * mine_.word_count();
  header_.words = header_words_.data();
}

void Clustering::start(Index k, bool with_sums) {
  mine_.k = all_.k = header_.k = static_cast<int>(k);
  if (with_sums) executor_.lead().backend().fill(mine_.words, 0, 8 * mine_.word_count());
  assign(true, with_sums);
}

void Clustering::assign(bool fresh, bool with_sums) {
  const Model& model = centroids_.seal(k(), fresh);
  points_.rows().relabel(fresh, Halves::widen, [&](Worker& worker, const Batch& batch, Range) {
    worker.backend().kmeans().assign(model.space.keeps_bounds ? batch : with_sketch(worker, batch, model.space), model,
                                     with_sums ? mine_ : ClusterSums{});
  });
  if (!with_sums) return;
  executor_.combine(mine_.words, all_.words, mine_.word_count(), Combine::sum);
  std::ranges::copy(executor_.lead().download(all_.words, all_.header_words()), header_.words);
}

std::vector<Label> Clustering::empty_clusters() const {
  std::vector<Label> labels;
  for (Label label = 0; label < k(); ++label) {
    if (header_.weight_of(label) == 0) labels.push_back(label);
  }
  return labels;
}

Index Clustering::iterate() {
  const auto empty = empty_clusters();
  if (!empty.empty()) centroids_.move_to_rows(empty, choose(std::ssize(empty), Score::farthest));
  const Index columns = points_.space().columns;
  executor_.for_each_share({0, k()}, 2 * columns, [&](Worker& worker, Range labels) {
    worker.backend().kmeans().update(all_, centroids_.model(), as_labels(labels));
    points_.normalize(worker, centroids_.data() + labels.begin * columns, labels.size());
  });
  const Index moves_before = *header_.moved();
  assign(false, true);
  return *header_.moved() - moves_before;
}

double Clustering::total_weight() const {
  if (!header_.weighted) return static_cast<double>(labelled_rows());
  std::vector<std::int64_t> limbs(header_.format.limbs);
  for (Index i = 0; i < k() * std::ssize(limbs); ++i) limbs[i % limbs.size()] += header_.weight_limbs(0)[i];
  return header_.format.value(limbs.data(), 1).nearest();
}

Batch Clustering::with_distances(Worker& worker, Batch batch) const {
  batch.distances = worker.scratch<double>(slot::distances, batch.rows.rows);
  worker.backend().kmeans().distances(batch, centroids_.model());
  return batch;
}

double* Clustering::scores(Worker& worker, const Batch& batch, Range rows, Score kind, Random random) const {
  const Batch measured = with_distances(worker, batch);
  worker.backend().kmeans().score(measured, rows.begin, kind, random, measured.distances);
  return measured.distances;
}

std::optional<Binary> Clustering::total_cost() {
  ScoreSum cost(executor_);
  points_.rows().read([&](Worker& worker, const Batch& batch, Range rows) {
    cost.add(worker, scores(worker, batch, rows, Score::cost), rows);
  });
  return cost.total();
}

std::vector<Index> Clustering::choose(Index count, Score kind, Random random) {
  std::vector by_worker(executor_.workers().size(), Shortlist(count));
  points_.rows().read_tiles([&](Worker& worker, const Batch& batch, Range rows) {
    Index row = rows.begin;
    Shortlist& list = by_worker[worker.number()];
    for (const double score : worker.download(scores(worker, batch, rows, kind, random), rows.size()))
      list.offer({score, row++});
  });

  Shortlist mine(count);
  for (Shortlist& part : by_worker) mine.offer_all(part.best());
  auto best = mine.best();
  best.resize(count);
  executor_.world().merge(std::as_writable_bytes(std::span(best)), keep_best);
  std::vector<Index> chosen;
  for (const Candidate& candidate : best) {
    if (candidate < Candidate{}) chosen.push_back(candidate.row);
  }
  return chosen;
}

}  // namespace shardrun::kmeans
