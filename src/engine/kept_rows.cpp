#include "engine/kept_rows.hpp"

#include "kernels/find_nan.hpp"

namespace shardrun {
namespace {

void* writable(const View& rows) { return const_cast<void*>(rows.data); }

}  // namespace

void RowSource::try_to_borrow(Executor& executor) {
  const InPlace found = input.in_place(Region::of_rows(range, columns()));
  if (found.data_unless_nan == nullptr || found.is_on_gpu != executor.on_gpu() || input.type() != stored_type() ||
      reinterpret_cast<std::uintptr_t>(found.data_unless_nan) % FindNan::alignment != 0)
    return;
  std::atomic<bool> has_nan = false;
  const Range values{0, found.data == nullptr ? range.size() * columns() : 0};
  const Index step = executor.on_gpu() ? max_elements : Index{1} << 20;
  executor.for_each(values.pieces(step), [&](Worker& worker, Index number) {
    const Range piece = values.piece(number, step);
    auto* flag = worker.upload(slot::sizes, std::vector<std::int64_t>{0});
    worker.backend().run(
        FindNan{View{found.data_unless_nan, input.type(), values.size(), 1}.slice(piece.begin, piece.size()), flag});
    if (worker.download(flag, 1).front() != 0) has_nan = true;
  });
  if (!has_nan) borrowed = found.data_unless_nan;
}

KeptRows::KeptRows(Executor& executor, const RowSource& source, Type type, Tiers tiers)
    : executor_(executor),
      source_(source),
      type_(type),
      tiers_(tiers),
      on_device_{tiers.on_device},
      on_host_{tiers.on_host} {
  Backend& backend = executor.lead().backend();
  for (Store* store : {&on_device_, &on_host_}) {
    const Index rows = store->range.size();
    if (rows == 0) continue;
    const auto allocate = [&](Index bytes) {
      return store == &on_device_ ? backend.allocate(bytes) : backend.allocate_staging(bytes);
    };
    const bool is_borrowed = store == &on_device_ && source.is_borrowed_as(type);
    if (!is_borrowed) store->own_rows = allocate(rows * source.columns() * size_of(type));
    store->rows = is_borrowed ? source.borrowed : store->own_rows.data();
    if (source.weights != nullptr) store->weights = allocate(8 * rows);
  }
}

const KeptRows::Store* KeptRows::store_of(Index row) const {
  if (on_device_.range.contains(row)) return &on_device_;
  return on_host_.range.contains(row) ? &on_host_ : nullptr;
}

View KeptRows::view_of(const void* values, Index rows) const {
  return {values, type_, rows, source_.columns(), type_ == source_.input.type() ? source_.input.missing() : Missing{}};
}

Batch KeptRows::batch_of(const Store& store, Range rows) const {
  const Index first = rows.begin - store.range.begin;
  return {.rows = view_of(store.rows, store.range.size()).slice(first, rows.size()),
          .weights = source_.weights == nullptr ? nullptr : store.weights.data<double>() + first};
}

Batch KeptRows::scratch_batch(Worker& worker, Index rows) const {
  return {.rows = view_of(worker.scratch(slot::rows, rows * source_.columns() * size_of(type_)), rows),
          .weights = source_.weights == nullptr ? nullptr : worker.scratch<double>(slot::weights, rows)};
}

void KeptRows::copy_rows(Backend& backend, const Batch& to, const Batch& from) const {
  backend.copy(writable(to.rows), from.rows.data, from.rows.bytes());
  if (source_.weights != nullptr) backend.copy(to.weights, from.weights, 8 * from.rows.rows);
}

Batch KeptRows::load_first(Worker& worker, Range rows) {
  const Batch home = store_of(rows.begin) == &on_device_ ? batch_of(on_device_, rows) : Batch{};
  Batch batch{home.rows};
  if (home.rows.data != nullptr && source_.is_borrowed_as(type_)) {
    worker.bytes_read += home.rows.bytes();
  } else {
    batch.rows = worker.load(source_.input, Region::of_rows(rows, source_.columns()), type_, 0, writable(home.rows));
  }
  if (source_.weights != nullptr)
    batch.weights =
        static_cast<double*>(writable(worker.load(*source_.weights, Region::flat(rows), Type::f64, 1, home.weights)));
  if (store_of(rows.begin) == &on_host_) copy_rows(worker.backend(), batch_of(on_host_, rows), batch);
  return widened(worker, batch);
}

void KeptRows::set_conditioning(Conditioning conditioning) {
  conditioning_ = conditioning;
  if (!is_conditioned() || !conditioning.changes_rows()) return;
  executor_.for_each_share(on_device_.range, source_.columns(), [&](Worker& worker, Range rows) {
    const Batch batch = batch_of(on_device_, rows);
    worker.backend().kmeans().rows().condition(batch, conditioning, writable(batch.rows), type_);
  });
}

bool KeptRows::is_ready(Halves halves) const {
  const bool is_taken =
      type_ == source_.working_type || (is_half(type_) && halves == Halves::take && executor_.on_gpu());
  return is_conditioned() || (is_taken && !conditioning_.changes_rows());
}

Batch KeptRows::widened(Worker& worker, Batch batch) const {
  if (batch.rows.type == Type::f32 || batch.rows.type == Type::f64) return batch;
  void* to = worker.scratch(slot::working_rows, batch.rows.size() * size_of(source_.working_type));
  batch.rows = worker.backend().convert(batch.rows, {to, worker.fault_word(), source_.working_type});
  return batch;
}

Batch KeptRows::made_ready(Worker& worker, Batch batch, Halves halves) const {
  const bool is_half_on_gpu = is_half(batch.rows.type) && executor_.on_gpu();
  if (!is_half_on_gpu || (halves == Halves::widen && !conditioning_.changes_rows())) batch = widened(worker, batch);
  if (!conditioning_.changes_rows()) return batch;
  void* to = worker.scratch(slot::working_rows, batch.rows.size() * size_of(source_.working_type));
  worker.backend().kmeans().rows().condition(batch, conditioning_, to, source_.working_type);
  batch.rows = {to, source_.working_type, batch.rows.rows, batch.rows.columns};
  return batch;
}

Batch KeptRows::upload_from_host(Worker& worker, Range rows) {
  worker.backend().wait();
  uploads_.acquire();
  const std::unique_ptr<Uploads, void (*)(Uploads*)> turn(&uploads_, [](Uploads* uploads) { uploads->release(); });
  const Batch batch = scratch_batch(worker, rows.size());
  copy_rows(worker.backend(), batch, batch_of(on_host_, rows));
  worker.backend().wait();
  return batch;
}

Batch KeptRows::read_as_stored(Worker& worker, std::span<const Range> runs) const {
  Batch batch{worker.load_rows(source_.input, runs, type_, 0)};
  if (source_.weights != nullptr)
    batch.weights = static_cast<double*>(writable(worker.load_rows(*source_.weights, runs, Type::f64, 1)));
  return batch;
}

Batch KeptRows::read(Worker& worker, std::span<const Range> runs, Halves halves) const {
  return made_ready(worker, read_as_stored(worker, runs), halves);
}

Batch KeptRows::fetch(Worker& worker, Range rows, Halves halves) {
  const Store* store = store_of(rows.begin);
  if (store == nullptr || rows.end > store->range.end) return read(worker, {&rows, 1}, halves);
  const Batch batch = store == &on_device_ ? batch_of(on_device_, rows) : upload_from_host(worker, rows);
  return is_conditioned() ? batch : made_ready(worker, batch, halves);
}

Batch KeptRows::fetch_weights(Worker& worker, Range rows) {
  Batch batch{{.rows = rows.size(), .columns = source_.columns()}};
  if (source_.weights == nullptr) return batch;
  batch.weights = store_of(rows.begin) == &on_device_
                      ? batch_of(on_device_, rows).weights
                      : static_cast<double*>(writable(worker.load_rows(*source_.weights, {&rows, 1}, Type::f64, 1)));
  return batch;
}

Batch KeptRows::fetch_slots(Worker& worker, const Batching& batching, Index batch, Range slots, Halves halves,
                            std::optional<Tile> tile) {
  // A GPU can read pinned host memory itself.
  if (const Store* store = store_of(batching.row_of(batch, slots.begin)))
    tile = {batch_of(*store, store->range), store->range.begin};
  if (tile) {
    const Batch copies = scratch_batch(worker, slots.size());
    worker.backend().kmeans().rows().copy_slots(tile->rows, tile->first_row, batching, batch, slots.begin, copies);
    return is_conditioned() ? copies : made_ready(worker, copies, halves);
  }
  std::vector<Range> runs;
  for (Index slot = slots.begin; slot < slots.end;) {
    const Index count = std::min(slots.end, round_up(slot + 1, batching.block_rows)) - slot;
    append_range(runs, Range{0, count}.shifted(batching.row_of(batch, slot)));
    slot += count;
  }
  return read(worker, runs, halves);
}

Batch KeptRows::fetch_listed(Worker& worker, std::vector<Index> rows) {
  if (store_of(rows.front()) == &on_device_) {
    for (Index& row : rows) row -= on_device_.range.begin;
    const Batch copies = scratch_batch(worker, std::ssize(rows));
    worker.backend().kmeans().rows().copy_listed(batch_of(on_device_, on_device_.range),
                                                 worker.upload(slot::picks, rows), copies);
    return is_conditioned() ? copies : made_ready(worker, copies, Halves::widen);
  }
  std::vector<Range> runs;
  for (const Index row : rows) append_range(runs, {row, row + 1});
  return read(worker, runs, Halves::widen);
}

}  // namespace shardrun
