#include "ops/kmeans/points.hpp"

namespace shardrun::kmeans {
namespace {

constexpr int distances_slot = 2;
constexpr int nearest_slot = 3;

// Squares of values between 2^-480 and 2^480, and sums of them, neither underflow nor overflow.
constexpr int safe_exponent = 480;

// The range of bit positions in which values of a float type lie.
struct BitRange {
  int lowest = 0;
  int top = 0;

  static BitRange of(const Magnitudes& magnitudes, Type type) {
    if (magnitudes.empty()) return {};
    const int precision = type == Type::f32 ? 24 : 53;
    return {std::max(Binary::of(magnitudes.smallest()).top() - precision, -1074),
            Binary::of(magnitudes.largest()).top()};
  }
};

Metric metric_for(BitRange bits, const Centroids& given) {
  for (const double value : given) {
    if (value != 0)
      bits = {std::min(bits.lowest, Binary::of(value).exponent), std::max(bits.top, Binary::of(value).top())};
  }
  if (bits.top <= safe_exponent && bits.lowest >= -safe_exponent) return {};
  return {std::ldexp(1.0, std::min(safe_exponent - bits.top, 1023))};
}

struct Candidate {
  double priority = -infinity;
  Index row = no_index;

  bool operator<(const Candidate& other) const {
    return priority != other.priority ? priority > other.priority : row < other.row;
  }
};

// The best `count` of the candidates that it is offered.
class Shortlist {
 public:
  explicit Shortlist(Index count) : count_(count) {}

  void offer(const Candidate& candidate) {
    if (!(candidate < cutoff_)) return;
    candidates_.push_back(candidate);
    if (std::ssize(candidates_) > 2 * count_) prune();
  }

  std::vector<Candidate> best() {
    prune();
    std::sort(candidates_.begin(), candidates_.end());
    return candidates_;
  }

 private:
  void prune() {
    if (std::ssize(candidates_) <= count_) return;
    std::nth_element(candidates_.begin(), candidates_.begin() + count_, candidates_.end());
    cutoff_ = candidates_[count_];
    candidates_.resize(count_);
  }

  Index count_;
  Candidate cutoff_;
  std::vector<Candidate> candidates_;
};

}  // namespace

DeviceModel::DeviceModel(Backend& backend, const Centroids& centroids, Index columns, Metric metric)
    : backend_(backend),
      memory_(backend.allocate(8 * std::ssize(centroids))),
      model_{static_cast<int>(std::ssize(centroids) / columns), columns, metric, memory_.data<double>()} {
  backend.copy(model_.centroids, centroids.data(), memory_.bytes());
  backend.wait();
}

void DeviceModel::set(Label label, const double* centroid) {
  backend_.copy(model_.centroids + label * model_.columns, centroid, 8 * model_.columns);
}

Centroids DeviceModel::download() const {
  Centroids centroids(model_.k * model_.columns);
  backend_.copy(centroids.data(), model_.centroids, memory_.bytes());
  backend_.wait();
  return centroids;
}

Points::Points(Team& team, const Input& input, Index k, const Centroids& given,
               const std::filesystem::path& scratch_folder)
    : team_(team), input_(input), rows_(load(k, scratch_folder)) {
  const auto bits = BitRange::of(magnitudes_, promote(input.type(), Type::f32));
  metric_ = metric_for(bits, given);
  sum_format_ = FixedPoint::covering(bits.lowest, bits.top, input.rows());
  const Index needed = model_bytes(k, sum_format_.limbs);
  if (needed > team.budget().spare_bytes - rows_.resident_bytes()) {
    throw bad_input("{} centroids of {} columns need {} MiB beside the buffers; raise {}", k, columns(),
                    ceil_div(needed, 1 << 20), team.lead().backend().is_gpu() ? "--gpu-memory" : "--memory");
  }
}

// The centroids and a copy, this rank's sums, and the sums of all ranks.
Index Points::model_bytes(Index k, int limbs) const { return 8 * k * (columns() * (2 + 2 * limbs) + 2); }

LabelledRows Points::load(Index k, const std::filesystem::path& scratch_folder) {
  // How wide the sums must be is known only after this pass, so allow for the widest unless that is costly.
  const Index spare = team_.budget().spare_bytes;
  const Index reserved = std::clamp(spare / 8, model_bytes(k, 4), model_bytes(k, 72));
  Backend& lead = team_.lead().backend();
  const std::vector<Magnitudes> empty(team_.workers().size());
  const Buffer found = lead.allocate(std::ssize(empty) * Index{sizeof(Magnitudes)});
  lead.copy(found.data(), empty.data(), found.bytes());

  LabelledRows rows(
      team_, input_, spare - reserved, scratch_folder, [&](Worker& worker, const Batch& batch, Range place) {
        worker.backend().survey(batch.rows, found.data<Magnitudes>() + worker.number(), worker.fault_word());
        if (const auto fault = worker.fault()) {
          throw bad_input("{} has an infinite value at {}, which k-means cannot use", input_.name(),
                          describe_place(input_.shape(), place.begin * columns() + fault->index));
        }
      });

  std::array keys{no_index, no_index};
  for (const Magnitudes& part : team_.lead().download(found.data<Magnitudes>(), std::ssize(empty))) {
    keys = {std::min(keys[0], part.least), std::min(keys[1], part.greatest)};
  }
  team_.world().combine(keys, Combine::min);
  magnitudes_ = {keys[0], keys[1]};
  return rows;
}

View Points::distances(Worker& worker, const Batch& batch, const Model& model) {
  auto* values = worker.scratch<double>(distances_slot, batch.rows.rows);
  worker.backend().distances(batch, model, values);
  return {values, Type::f64, batch.rows.rows, 1, Missing::as(Missing::reserved_nan<double>())};
}

std::vector<Index> Points::choose(Index count, const Model& model, bool nearest, const Priority& priority) {
  std::vector by_worker(team_.workers().size(), Shortlist(count));
  rows_.read([&](Worker& worker, Batch batch, Range place) {
    if (nearest) {
      batch.labels = worker.scratch<Label>(nearest_slot, place.size());
      worker.backend().fill(batch.labels, no_label, place.size() * Index{sizeof(Label)});
      worker.backend().assign(batch, model, {});
    }
    Index row = place.begin;
    for (const double distance : worker.download(distances(worker, batch, model).as<double>(), place.size())) {
      if (!std::isnan(distance)) by_worker[worker.number()].offer({priority(row, distance), row});
      ++row;
    }
  });

  Shortlist mine(count);
  for (Shortlist& part : by_worker) {
    for (const Candidate& candidate : part.best()) mine.offer(candidate);
  }
  auto sent = mine.best();
  sent.resize(count);
  std::vector<Candidate> received(count * team_.world().size());
  team_.world().gather(std::as_bytes(std::span(sent)), reinterpret_cast<std::byte*>(received.data()));
  Shortlist all(count);
  for (const Candidate& candidate : received) all.offer(candidate);
  std::vector<Index> chosen;
  for (const Candidate& candidate : all.best()) chosen.push_back(candidate.row);
  return chosen;
}

Centroids Points::fetch(const std::vector<Index>& rows) {
  std::map<Index, Index> mine;  // in the input's order, which suits a compressed file
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (rows_.range().contains(rows[i])) mine[rows[i]] = i;
  }
  Centroids values(rows.size() * columns());
  for (const auto& [row, i] : mine) rows_.copy_row(row, &values[i * columns()]);
  // One rank has each row and the others have zero bits, so adding the bits copies it.
  team_.world().combine({reinterpret_cast<std::int64_t*>(values.data()), values.size()}, Combine::sum);
  return values;
}

}  // namespace shardrun::kmeans
