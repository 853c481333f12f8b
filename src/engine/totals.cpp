#include "engine/totals.hpp"

namespace shardrun {

Totals::Totals(Executor& executor, Index sums, Index minima, bool are_private)
    : executor_(executor),
      sums_(sums),
      minima_(minima),
      copies_(are_private && !executor.on_gpu() ? executor.budget().workers : 1) {
  // One thread would take long over the page faults of a large copy.
  copies_.front() = executor.lead().backend().allocate(bytes());
  auto* words = copies_.front().data<std::int64_t>();
  executor.for_each_share({0, sums + minima}, 1,
                          [&](Worker& worker, Range some) { clear(worker.backend(), words, some); });
}

void Totals::clear(Backend& backend, std::int64_t* words, Range some) const {
  const Range sums = some.overlap({0, sums_});
  const Range minima = some.overlap({sums_, no_index});
  backend.fill(words + sums.begin, 0, 8 * sums.size());
  copy_to_device(backend, std::vector(minima.size(), no_index), words + minima.begin);
}

std::int64_t* Totals::of(Worker& worker) {
  Buffer& words = copies_[worker.number() % copies_.size()];
  if (words.data() == nullptr) {
    words = worker.backend().allocate(bytes());
    clear(worker.backend(), words.data<std::int64_t>(), {0, sums_ + minima_});
  }
  return words.data<std::int64_t>();
}

std::int64_t* Totals::combine() {
  auto* total = copies_.front().data<std::int64_t>();
  for (Buffer& copy : std::span(copies_).subspan(1)) {
    const Buffer spent = std::exchange(copy, {});
    const auto* words = spent.data<std::int64_t>();
    if (words == nullptr) continue;
    std::transform(words, words + sums_, total, total, std::plus());
    for (Index i = sums_; i < sums_ + minima_; ++i) total[i] = std::min(total[i], words[i]);
  }
  if (sums_ > 0) executor_.combine(total, total, sums_, Combine::sum);
  if (minima_ > 0) executor_.combine(total + sums_, total + sums_, minima_, Combine::min);
  return total;
}

std::string Totals::save() {
  Backend& backend = executor_.lead().backend();
  std::int64_t* total = combine();
  std::string saved(executor_.world().is_root() ? bytes() : 0, '\0');
  saved.empty() ? clear(backend, total, {0, sums_ + minima_}) : backend.copy(saved.data(), total, bytes());
  backend.wait();
  return saved;
}

void Totals::restore(std::string_view saved) {
  if (!executor_.world().is_root()) return;
  executor_.lead().backend().copy(copies_.front().data(), saved.data(), std::ssize(saved));
  executor_.lead().backend().wait();
}

}  // namespace shardrun
