#include "engine/totals.hpp"

namespace shardrun {

Totals::Totals(Executor& executor, Index sums, Index minima, bool are_private)
    : executor_(executor),
      sums_(sums),
      minima_(minima),
      copies_(are_private && !executor.on_gpu() ? executor.budget().workers : 1) {
  of(executor.lead());
}

void Totals::clear(Backend& backend, std::int64_t* words) const {
  backend.fill(words, 0, 8 * sums_);
  copy_to_device(backend, std::vector(minima_, no_index), words + sums_);
}

std::int64_t* Totals::of(Worker& worker) {
  Buffer& words = copies_[worker.number() % copies_.size()];
  if (words.data() == nullptr) {
    words = worker.backend().allocate(bytes());
    clear(worker.backend(), words.data<std::int64_t>());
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
  saved.empty() ? clear(backend, total) : backend.copy(saved.data(), total, bytes());
  backend.wait();
  return saved;
}

void Totals::restore(std::string_view saved) {
  if (!executor_.world().is_root()) return;
  executor_.lead().backend().copy(copies_.front().data(), saved.data(), std::ssize(saved));
  executor_.lead().backend().wait();
}

}  // namespace shardrun
