#include "ops/kmeans/labeller.hpp"

namespace shardrun::kmeans {
namespace {

// Up to this many centroids, the filter is the faster way.
constexpr Index most_for_filter = 2048;

// What the search for a guess may take for each row of a batch.
constexpr Index guess_row_bytes = 1024;

bool uses_codes(Executor& executor, Index columns, Index k, int top) {
  const bool pay = executor.lead().backend().kmeans().search().has_fast_products() && k > most_for_filter &&
                   columns > Coding::most_narrow_columns;
  return top > 1 || (pay && columns <= Coding::most_int8_columns);
}

int rival_capacity(Index k, int top) {
  return static_cast<int>(std::min<Index>(round_up(k, cell_places), 252 + 4 * Index{top}));
}

// The best two of each cell are guess enough for several labels, unless the cells are few.
bool ranks_every_centroid(Index k, int top) { return k / cell_places < top; }

View centroid_rows(const Model& model, Range labels) {
  return View{model.centroids, Type::f64, model.k, model.space.columns}.slice(labels.begin, labels.size());
}

// Roughly, and in whole cells.
std::vector<Label> in_order_of_norm(std::span<const CodeScale> scales) {
  constexpr int dropped_bits = 15;
  const auto bucket_of = [&](std::size_t label) { return bits_of(scales[label].norm) >> dropped_bits; };
  std::vector<int> ends((rank_bits >> dropped_bits) + 1);
  for (std::size_t label = 0; label < scales.size(); ++label) ++ends[bucket_of(label)];
  std::inclusive_scan(ends.begin(), ends.end(), ends.begin());
  std::vector<Label> labels(round_up(std::ssize(scales), cell_places), no_label);
  for (std::size_t label = 0; label < scales.size(); ++label)
    labels[--ends[bucket_of(label)]] = static_cast<Label>(label);
  return labels;
}

}  // namespace

Labeller::Labeller(Executor& executor, Centroids& centroids, Index k, int labels_per_row)
    : model_(centroids.seal(k)), labels_per_row_(labels_per_row) {
  if (!uses_codes(executor, model_.space.columns, k, labels_per_row)) return;
  encode_for_proof(executor);
  if (labels_per_row == 1) index(executor);
  executor.lead().backend().wait();
}

void Labeller::encode_for_proof(Executor& executor) {
  Backend& backend = executor.lead().backend();
  const Coding coding = Coding::int8(model_.space.columns);
  const Index places = round_up(model_.k, cell_places);
  code_memory_ = backend.allocate(places * coding.row_bytes());
  const Codes codes = Codes::at(code_memory_.data(), coding, places);
  // Codes in the order of the labels give the norms and steps.
  executor.for_each_share({0, model_.k}, coding.width, [&](Worker& worker, Range labels) {
    worker.backend().kmeans().search().encode_with_errors(centroid_rows(model_, labels), model_.space,
                                                          codes.slice(labels.begin, labels.size()));
  });
  const auto scales = executor.lead().download(codes.scales, model_.k);
  const auto labels = in_order_of_norm(scales);
  std::vector halves(places / half_cell, HalfCell{least_code_step});
  for (Index place = 0; place < model_.k; ++place) {
    float& step = halves[place / half_cell].step;
    step = std::max(step, scales[labels[place]].step);
  }
  labels_ = copy_to_device(backend, labels);
  halves_ = copy_to_device(backend, halves);
  proof_ = {codes, labels_.data<Label>(), halves_.data<HalfCell>()};
  executor.for_each_share({0, std::ssize(halves)}, half_cell * coding.width, [&](Worker& worker, Range some) {
    const Index first = some.begin * half_cell;
    worker.backend().kmeans().search().encode_for_proof(
        model_, {codes.slice(first, some.size() * half_cell), proof_.labels + first, proof_.halves + some.begin});
  });
}

void Labeller::index(Executor& executor) {
  const Coding coding = proof_.codes.coding;
  const Buffer memory = executor.lead().backend().allocate(4 * coding.width * model_.k);
  const FramedCentroids framed{memory.data<float>(), coding.width};
  executor.for_each_share({0, model_.k}, coding.width, [&](Worker& worker, Range labels) {
    worker.backend().kmeans().search().frame(centroid_rows(model_, labels), model_.space,
                                             {framed[labels.begin], framed.width});
  });
  cells_.emplace(executor, model_.k, coding, framed, true).build(Random(0));
  executor.lead().backend().wait();
}

Footprint Labeller::footprint(Executor& executor, Index columns, Index k, int labels_per_row) {
  const Space space = sketched_space(executor, {.columns = columns}, k);
  // A GPU's filter needs 16-bit floats widened.
  const Index filtering = space.sketch_row_bytes + (executor.on_gpu() ? 4 * columns + assign_scratch_per_row : 0);
  Footprint footprint{.rows = {.scratch_row_bytes = filtering}, .model_bytes = Centroids::bytes(executor, space, k)};
  if (!uses_codes(executor, columns, k, labels_per_row)) return footprint;

  const Coding coding = Coding::int8(columns);
  const Index places = round_up(k, cell_places);
  footprint.model_bytes += places * coding.row_bytes();
  Index& scratch = footprint.rows.scratch_row_bytes;
  scratch += coding.row_bytes() + 4 * rival_capacity(k, labels_per_row) + 32;
  if (labels_per_row == 1) {
    footprint.model_bytes += 4 * k * coding.width + Cells::bytes(k, coding, true);
    scratch += guess_row_bytes;
  } else {
    scratch +=
        24 * Index{labels_per_row} + (ranks_every_centroid(k, labels_per_row) ? 2 * places : 8 * places / cell_places);
  }
  return footprint;
}

void Labeller::label(Worker& worker, const Batch& batch) const {
  proof_.codes.count == 0 || are_codes_too_coarse_ ? filter(worker, batch) : search_and_prove(worker, batch);
}

void Labeller::filter(Worker& worker, Batch batch) const {
  Backend& backend = worker.backend();
  const Batch as_given = batch;
  if (is_half(batch.rows.type)) {
    batch.rows = backend.convert(
        batch.rows, {worker.scratch<float>(slot::widened_rows, batch.rows.size()), worker.fault_word(), Type::f32});
  }
  backend.fill(batch.labels, no_label, batch.rows.rows * Index{sizeof(Label)});
  backend.kmeans().assign(with_sketch(worker, batch, model_.space), model_, {});
  backend.kmeans().distances(as_given, model_);
}

void Labeller::guess(Worker& worker, const Batch& batch, const Codes& rows) const {
  SearchKernels& kernels = worker.backend().kmeans().search();
  const auto cells = static_cast<int>(proof_.codes.count / cell_places);
  if (labels_per_row_ == 1) {
    auto* matches = worker.scratch<Match>(slot::matches, rows.count);
    const Index room = std::max(rows.count * guess_row_bytes, Index{1} << 19);
    cells_->search(worker, rows, std::min(static_cast<int>(std::sqrt(model_.k) / 64) + 5, int{most_probes}), room,
                   matches);
    kernels.take_matches(batch, matches);
  } else if (ranks_every_centroid(model_.k, labels_per_row_)) {
    auto* ranks = worker.scratch<ShortRank>(slot::ranks, rows.count * proof_.codes.count);
    kernels.find_nearest_places(rows, proof_.codes, model_.k, labels_per_row_, ranks, batch.labels);
    kernels.take_positions(batch, nullptr, proof_);
  } else {
    auto* found = worker.scratch<BestTwo>(slot::best_two, rows.count * cells);
    kernels.rank_cells(rows, proof_.codes, {.count = cells}, found);
    kernels.select_least(found, rows.count, cells, labels_per_row_, batch.labels);
    kernels.take_positions(batch, found, proof_);
  }
}

void Labeller::search_and_prove(Worker& worker, const Batch& batch) const {
  KmeansKernels& kernels = worker.backend().kmeans();
  const Index count = batch.rows.rows;
  const Codes rows =
      Codes::at(worker.scratch(slot::codes, count * proof_.codes.coding.row_bytes()), proof_.codes.coding, count);
  kernels.search().encode_with_errors(batch.rows, model_.space, rows);
  guess(worker, batch, rows);
  kernels.distances(batch, model_);

  const int capacity = rival_capacity(model_.k, labels_per_row_);
  const Rivals rivals{worker.scratch<int>(slot::rivals, count * capacity),
                      worker.scratch<int>(slot::rival_counts, count), capacity};
  auto* reach = worker.scratch<float>(slot::reach, count);
  kernels.search().find_reach(batch, rows, model_.space.frame.scale, reach);
  kernels.search().find_rivals(rows, proof_, reach, rivals);
  if (labels_per_row_ > 1) return kernels.search().settle_rivals(batch, model_, proof_.labels, rivals, nullptr);

  auto* unsettled = worker.scratch<std::int64_t>(slot::unsettled, 1 + count);
  worker.backend().fill(unsettled, 0, 8);
  kernels.search().settle_rivals(batch, model_, proof_.labels, rivals, unsettled);
  const Index left = worker.download(unsettled, 1).front();
  if (4 * left > count) {
    are_codes_too_coarse_ = true;
    filter(worker, batch);
  } else if (left > 0) {
    filter_listed(worker, batch, unsettled + 1, left);
  }
}

void Labeller::filter_listed(Worker& worker, const Batch& batch, const Index* rows, Index count) const {
  Batch listed{.rows = batch.rows.slice(0, count),
               .labels = worker.scratch<Label>(slot::other_labels, count),
               .distances = worker.scratch<double>(slot::other_distances, count)};
  listed.rows.data = worker.scratch(slot::gathered_rows, listed.rows.bytes());
  worker.backend().kmeans().rows().copy_listed(batch, rows, listed);
  filter(worker, listed);
  worker.backend().kmeans().rows().put_listed(listed, rows, batch);
}

}  // namespace shardrun::kmeans
