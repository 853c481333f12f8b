#include "engine/labelled_rows.hpp"

#include <ranges>

namespace shardrun {
namespace {

// Scratch bytes a row: the assignment's own, a distance, and a score with its copy on the host.
constexpr Index scratch_per_row = assign_scratch_per_row + 24;

// Rows that are widened for a visit should still be in the cache when it reads them.
constexpr Index cpu_widening_rows = 2048;

// The pieces of several ranges, as one list of tasks.
class Pieces {
 public:
  void add(Range range, Index step) { parts_.emplace_back(range, step); }

  Index count() const {
    Index total = 0;
    for (const auto& [range, step] : parts_) total += range.pieces(step);
    return total;
  }

  Range at(Index number) const {
    auto part = parts_.begin();
    for (; number >= part->first.pieces(part->second); ++part) number -= part->first.pieces(part->second);
    return part->first.piece(number, part->second);
  }

 private:
  std::vector<std::pair<Range, Index>> parts_;
};

}  // namespace

LabelledRows::LabelledRows(Executor& executor, const RowSource& source, const RowNeeds& needs, Room room,
                           const std::filesystem::path& scratch_folder, const Visit& first_visit)
    : executor_(executor),
      source_(source),
      needs_(needs),
      batch_bytes_(room.batch_bytes),
      type_(needs.iterates && bytes_to_keep(source.working_type, source.range.size()) <= room.device_bytes
                ? source.working_type
                : source.stored_type()),
      rows_(executor, source, type_, place_rows(room)),
      tile_rows_(executor.budget().tile_elements(source.row_bytes(type_), buffer_bytes())) {
  const Budget& budget = executor.budget();
  // A tile takes a dozen calls to a GPU, so it pays to go larger while every worker still has several.
  if (executor.on_gpu())
    tile_rows_ = std::max(tile_rows_,
                          std::min(budget.worker_bytes / buffer_bytes(), source_.range.size() / (8 * budget.workers)));

  Backend& backend = executor.lead().backend();
  labels_ = {backend, sizeof(Label), note_tiers_, scratch_folder};
  if (needs.keeps_distances) distances_ = {backend, sizeof(double), note_tiers_, scratch_folder};
  if (const Index bytes = round_up(note_tiers_.on_device.size(), sketch_group) * needs.sketch_row_bytes; bytes > 0)
    sketch_ = backend.allocate(bytes);
  load_all(first_visit);
}

// With the scratch memory for assigning them.
Index LabelledRows::bytes_to_keep(Type type, Index rows) const {
  const Index scratch = executor_.on_gpu() ? std::min(rows, max_batch_rows) * scratch_per_row : 0;
  const Index borrowed = source_.is_borrowed_as(type) ? source_.columns() * size_of(type) : 0;
  return rows * (source_.row_bytes(type) - borrowed + note_bytes()) +
         round_up(rows, sketch_group) * needs_.sketch_row_bytes + scratch;
}

// A worker may hold a tile as it was read, one from host memory, and one that is ready for the kernels.
Index LabelledRows::buffer_bytes() const {
  return source_.row_bytes(source_.input.type()) + source_.row_bytes(type_) + source_.row_bytes(source_.working_type) +
         note_bytes() + needs_.sketch_row_bytes + needs_.scratch_row_bytes + scratch_per_row;
}

// Sets note_tiers_, and returns those of the rows.
Tiers LabelledRows::place_rows(Room room) {
  const Range all = source_.range;
  const auto counts = std::views::iota(Index{1}, all.size() + 1);
  const auto fits = [&](Index rows) { return bytes_to_keep(type_, rows) <= room.device_bytes; };
  const Index first = all.begin + static_cast<Index>(std::ranges::partition_point(counts, fits) - counts.begin());
  const auto with_on_host = [&](Index rows) {
    const Index end = std::min(all.end, first + rows);
    return Tiers{{all.begin, first}, {first, end}, {end, all.end}};
  };
  // Labels go to host memory before rows do, because a tile would have to wait to write them to the file.
  const Index spare = std::max<Index>(room.host_bytes, 0);
  note_tiers_ = with_on_host(spare / note_bytes());
  const Index noted = note_tiers_.on_host.size();
  return with_on_host(std::min(noted, (spare - noted * note_bytes()) / source_.row_bytes(type_)));
}

void LabelledRows::load_all(const Visit& visit) {
  // Reading and uploading bound this pass, so a GPU's work on each tile costs no extra time.
  std::optional<TimedWhole> uploading;
  if (executor_.on_gpu()) uploading.emplace(executor_.seconds().read);
  Pieces tiles;
  for (const Range range : {rows_.tiers().on_device, rows_.tiers().on_host, rows_.tiers().in_file})
    tiles.add(range, tile_rows_);
  const auto all_ranks_bytes = [&](Range rows) {
    return static_cast<double>(rows.size() * source_.row_bytes(type_)) * executor_.world().size();
  };
  Progress::Stage stage(executor_.progress(), "reading", all_ranks_bytes(source_.range));
  executor_.for_each(tiles.count(), [&](Worker& worker, Index task) {
    const Range rows = tiles.at(task);
    stage.add(all_ranks_bytes(rows));
    visit(worker, rows_.load_first(worker, rows), rows);
  });
}

// How many of the rows on the device go in a batch. A GPU's lead takes them all, in few launches.
Index LabelledRows::kept_step(Access access) const {
  const Budget& budget = executor_.budget();
  const bool widens = access.needs_values && !rows_.is_ready(access.halves);
  const bool is_iteration = needs_.iterates && access.halves == Halves::widen;
  const Index buffers = (widens ? source_.row_bytes(source_.working_type) : 0) +
                        (access.needs_values && !is_iteration ? needs_.scratch_row_bytes : 0);
  Index rows = std::min(max_batch_rows, batch_bytes_ / std::max<Index>(buffers, 1));
  if (!executor_.on_gpu()) {
    const Index even = std::max<Index>(note_tiers_.on_device.size() / (4 * budget.workers), 1024);
    rows = std::min(
        {even, budget.worker_bytes / 2 / (buffers + 2 * scratch_per_row), widens ? cpu_widening_rows : 1 << 14});
  } else if (!access.is_large) {
    rows = std::min(budget.worker_bytes / 2 / (buffers + 2 * scratch_per_row), budget.staging_bytes / 8);
  } else if (buffers == 0) {
    rows = max_batch_rows;
  }
  // A GPU's sketch can be divided only between its groups.
  const Index group = executor_.on_gpu() && needs_.sketch_row_bytes > 0 ? sketch_group : 1;
  return std::max(rows / group, Index{1}) * group;
}

void LabelledRows::sketch(const Space& space) {
  space_ = space;
  if (sketch_.bytes() == 0) return;
  const Range kept = note_tiers_.on_device;
  const Index step = kept_step({});
  executor_.for_each_share({0, kept.pieces(step)}, step, [&](Worker& worker, Range pieces) {
    for (Index i = pieces.begin; i < pieces.end; ++i)
      worker.backend().kmeans().sketch(open(worker, kept.piece(i, step), {.needs_values = executor_.on_gpu()}), space);
  });
}

Batch LabelledRows::open(Worker& worker, Range rows, Access access) {
  Batch batch = access.needs_values ? rows_.fetch(worker, rows, access.halves) : rows_.fetch_weights(worker, rows);
  const bool is_fresh = access.labels == Labels::replace;
  batch.labels = static_cast<Label*>(labels_.open(worker, rows, slot::labels, !is_fresh));
  batch.distances = static_cast<double*>(distances_.open(worker, rows, slot::distances, !is_fresh));
  if (is_fresh) worker.backend().fill(batch.labels, no_label, rows.size() * Index{sizeof(Label)});
  if (needs_.sketch_row_bytes == 0) return batch;

  batch.keeps_sketch = note_tiers_.on_device.contains(rows.begin);
  if (batch.keeps_sketch) {
    batch.sketch = sketch_.data() + (rows.begin - source_.range.begin) * needs_.sketch_row_bytes;
  } else if (access.labels != Labels::read && access.halves == Halves::widen) {
    batch.sketch = worker.scratch(slot::sketch, round_up(rows.size(), sketch_group) * needs_.sketch_row_bytes);
    worker.backend().kmeans().sketch(batch, space_);
  }
  return batch;
}

void LabelledRows::pass(Access access, const Visit& visit) {
  const Range kept = note_tiers_.on_device;
  const Index step = kept_step(access);
  // The other workers stream the rest meanwhile.
  const bool by_lead = access.is_large && executor_.on_gpu();
  Pieces tasks;
  tasks.add(kept, by_lead ? std::max<Index>(kept.size(), 1) : step);
  tasks.add(rows_.tiers().on_host, tile_rows_);
  tasks.add({rows_.tiers().on_host.end, note_tiers_.on_host.end}, tile_rows_);
  tasks.add(note_tiers_.in_file, tile_rows_);
  executor_.for_each(tasks.count(), [&](Worker& worker, Index task) {
    const Range all = tasks.at(task);
    const Index most = kept.contains(all.begin) ? step : all.size();
    for (Index i = 0; i < all.pieces(most); ++i) {
      const Range rows = all.piece(i, most);
      const Batch batch = open(worker, rows, access);
      visit(worker, batch, rows);
      if (access.labels == Labels::read) continue;
      labels_.save(worker, rows, batch.labels);
      distances_.save(worker, rows, batch.distances);
    }
  });
}

void LabelledRows::read_slots(const Batching& batching, Range batches, const SlotVisit& visit) {
  const Tiers& tiers = rows_.tiers();
  const Index even = std::max(tile_rows_, source_.range.size() / (4 * executor_.budget().workers));
  const Index span = std::min(even, tile_rows_ * batching.per_pass);
  Pieces tasks;
  tasks.add(tiers.on_device, executor_.on_gpu() ? std::max<Index>(tiers.on_device.size(), 1) : span);
  tasks.add(tiers.on_host, span);
  // A chunk should serve all the batches while it is in the cache.
  // Where a block of rows would take a short read for each column, it is quicker to read every row.
  constexpr Index values_for_a_read = 512;
  const bool reads_tiles =
      source_.input.is_column_major() && batching.per_pass * batching.block_rows < values_for_a_read * batches.size();
  tasks.add(tiers.in_file, source_.input.is_chunked() || reads_tiles ? tile_rows_ : span);
  executor_.for_each(tasks.count(), [&](Worker& worker, Index task) {
    const Range rows = tasks.at(task);
    const bool is_large = executor_.on_gpu() && tiers.on_device.contains(rows.begin);
    const Index step = std::max(tile_rows_, is_large ? batch_bytes_ / buffer_bytes() : 0);
    std::optional<KeptRows::Tile> tile;
    if (reads_tiles && tiers.in_file.contains(rows.begin)) tile = rows_.read_tile(worker, rows);
    for (Index batch = batches.begin; batch < batches.end; ++batch) {
      const Range slots{batching.first_slot_from(batch, rows.begin), batching.first_slot_from(batch, rows.end)};
      for (Index i = 0; i < slots.pieces(step); ++i) {
        const Range piece = slots.piece(i, step);
        visit(worker, rows_.fetch_slots(worker, batching, batch, piece, Halves::take, tile), batch, piece);
      }
    }
  });
}

void LabelledRows::gather(Worker& worker, std::span<const Pick> picks, double* to) {
  for (auto next = picks.begin(); next != picks.end();) {
    const bool is_kept = note_tiers_.on_device.contains(next->from);
    std::vector<Index> rows;
    std::vector<Pick> places;
    for (;
         next != picks.end() && std::ssize(rows) < tile_rows_ && note_tiers_.on_device.contains(next->from) == is_kept;
         ++next) {
      places.push_back({std::ssize(rows), next->to});
      rows.push_back(next->from);
    }
    const View from = rows_.fetch_listed(worker, rows).rows;
    worker.backend().kmeans().gather(from, worker.upload(slot::picks, places), from.rows, to);
  }
}

}  // namespace shardrun
