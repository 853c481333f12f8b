#include "ops/kmeans/lloyd.hpp"

#include "run/summing.hpp"

namespace shardrun::kmeans {

Lloyd::Lloyd(Points& points, const Centroids& start)
    : points_(points),
      team_(points.team()),
      model_(team_.lead().backend(), start, points.columns(), points.metric()),
      mine_{nullptr, model_.view().k, points.columns(), points.sum_format()},
      all_(mine_),
      counts_(1 + mine_.k) {
  const Index copies = team_.world().size() == 1 ? 1 : 2;
  words_ = team_.lead().backend().allocate(8 * copies * mine_.word_count());
  team_.lead().backend().fill(words_.data(), 0, words_.bytes());
  mine_.words = words_.data<std::int64_t>();
  all_.words = mine_.words + (copies - 1) * mine_.word_count();
  assign();
}

void Lloyd::assign() {
  points_.rows().relabel(
      [&](Worker& worker, const Batch& batch, Range) { worker.backend().assign(batch, model_.view(), mine_); });
  team_.combine(mine_.words, all_.words, mine_.word_count(), Combine::sum);
  std::ranges::copy(team_.lead().download(all_.words, std::ssize(counts_)), counts_.begin());
}

Index Lloyd::iterate() {
  std::vector<Label> empty;
  for (Label label = 0; label < mine_.k; ++label) {
    if (sizes()[label] == 0) empty.push_back(label);
  }
  Centroids restarts;
  if (!empty.empty()) {
    restarts = points_.fetch(
        points_.choose(std::ssize(empty), model_.view(), false, [](Index, double distance) { return distance; }));
  }
  team_.lead().backend().update(all_, model_.view());
  for (std::size_t i = 0; i < empty.size(); ++i) model_.set(empty[i], &restarts[i * points_.columns()]);

  const Index moves_before = counts_.front();
  assign();
  return counts_.front() - moves_before;
}

Binary Lloyd::inertia() {
  SharedSummaries shared(team_, 1, {.sum = true});
  points_.rows().read([&](Worker& worker, const Batch& batch, Range rows) {
    shared.of(worker).add(Points::distances(worker, batch, model_.view()), {1, rows.size(), 1}, rows.begin);
  });
  ExactSum total;
  total.add(team_.lead().download(shared.combine().sums, 1).front());
  return total.value().scaled(-2 * std::ilogb(points_.metric().scale));
}

}  // namespace shardrun::kmeans
