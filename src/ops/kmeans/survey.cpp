#include "ops/kmeans/survey.hpp"

namespace shardrun::kmeans {

Survey::Survey(Executor& executor, const RowSource& source, bool counts_missing)
    : executor_(executor), source_(source) {
  Backend& backend = executor.lead().backend();
  magnitudes_ = copy_to_device(backend, std::vector<Magnitudes>(2 * executor.workers().size()));
  if (!counts_missing) return;
  counts_ = backend.allocate(8 * count_words() * (executor.on_gpu() ? 1 : std::ssize(executor.workers())));
  backend.fill(counts_.data(), 0, counts_.bytes());
}

void Survey::visit(Worker& worker, const Batch& batch, Range rows) const {
  KmeansKernels& kernels = worker.backend().kmeans();
  const auto survey = [&](const Input& input, const View& values, Magnitudes* found) {
    kernels.survey(values, found + 2 * worker.number(), worker.fault_word());
    const auto fault = worker.fault();
    if (!fault) return;
    const char* infinite = &input == source_.weights ? "an infinite weight" : "an infinite value";
    throw bad_input("{} is {}, which k-means cannot use", input.describe(rows.begin * input.columns() + fault->index),
                    fault->tag == 1 ? "a negative weight" : infinite);
  };
  if (source_.weights != nullptr) {
    kernels.check_weights(batch, worker.fault_word());
    survey(*source_.weights, {batch.weights, Type::f64, rows.size(), 1}, magnitudes_.data<Magnitudes>() + 1);
  }
  survey(source_.input, batch.rows, magnitudes_.data<Magnitudes>());
  if (counts_.bytes() == 0) return;
  auto* counts = counts_.data<std::int64_t>() + (executor_.on_gpu() ? 0 : worker.number() * count_words());
  kernels.rows().count_missing(batch.rows, counts, counts + source_.columns());
}

std::array<Magnitudes, 2> Survey::magnitudes() const {
  std::array<std::int64_t, 4> keys{no_index, no_index, no_index, no_index};
  const auto words = executor_.lead().download(magnitudes_.data<std::int64_t>(), magnitudes_.bytes() / 8);
  for (std::size_t i = 0; i < words.size(); ++i) keys.at(i % 4) = std::min(keys.at(i % 4), words[i]);
  executor_.world().combine(keys, Combine::min);
  return {{{keys[0], keys[1]}, {keys[2], keys[3]}}};
}

MissingCounts Survey::missing_counts() const {
  std::vector<Index> counts(count_words());
  const auto words = executor_.lead().download(counts_.data<std::int64_t>(), counts_.bytes() / 8);
  for (std::size_t i = 0; i < words.size(); ++i) counts[i % counts.size()] += words[i];
  executor_.world().combine(counts, Combine::sum);
  const auto middle = counts.begin() + source_.columns();
  return {{counts.begin(), middle}, {middle, counts.end()}};
}

}  // namespace shardrun::kmeans
