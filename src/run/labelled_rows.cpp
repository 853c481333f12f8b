#include "run/labelled_rows.hpp"

namespace shardrun {
namespace {

constexpr Index label_bytes = sizeof(Label);
constexpr int labels_slot = 1;

// Few launches suit a GPU, and its scratch memory grows with the batch.
constexpr Index gpu_batch_rows = Index{1} << 26;
constexpr Index gpu_scratch_per_row = 16;

}  // namespace

LabelledRows::LabelledRows(Team& team, const Input& input, Index room, const std::filesystem::path& scratch_folder,
                           const Visit& first_visit)
    : team_(team),
      input_(input),
      type_(promote(input.type(), Type::f32)),
      mine_(Range{0, input.rows()}.share(team.world().rank(), team.world().size())),
      tile_rows_(team.budget().tile_elements(
          input.columns() * size_of(input.type()),
          input.columns() * Worker::load_bytes(input, type_) + label_bytes + scratch_per_row)),
      resident_rows_(std::clamp<Index>(room / bytes_per_resident_row(), 0, mine_.size())),
      rows_(team.lead().backend().allocate(resident_rows_ * input.columns() * size_of(type_))),
      labels_(team.lead().backend().allocate(resident_rows_ * label_bytes)) {
  if (resident_rows_ < mine_.size()) streamed_labels_ = File::scratch(scratch_folder);
  pass(Labels::create, first_visit);
}

Index LabelledRows::bytes_per_resident_row() const {
  return input_.columns() * size_of(type_) + label_bytes + (team_.lead().backend().is_gpu() ? gpu_scratch_per_row : 0);
}

Batch LabelledRows::resident(Range rows) const {
  const View all{rows_.data(), type_, resident_rows_, input_.columns()};
  return {all.slice(rows.begin - mine_.begin, rows.size()), labels_.data<Label>() + (rows.begin - mine_.begin)};
}

void LabelledRows::pass(Labels labels, const Visit& visit) {
  const Range kept{mine_.begin, mine_.begin + resident_rows_};
  const Range streamed{kept.end, mine_.end};
  // On a GPU the lead takes all the kept rows, while the others stream the rest.
  const bool merged = labels == Labels::update && team_.lead().backend().is_gpu();
  const Index kept_tasks = merged ? 1 : kept.pieces(tile_rows_);
  team_.for_each(kept_tasks + streamed.pieces(tile_rows_), [&](Worker& worker, Index task) {
    if (task >= kept_tasks) return visit_streamed(worker, streamed.piece(task - kept_tasks, tile_rows_), labels, visit);
    if (merged) {
      for (Index i = 0; i < kept.pieces(gpu_batch_rows); ++i)
        visit(worker, resident(kept.piece(i, gpu_batch_rows)), kept.piece(i, gpu_batch_rows));
      return;
    }
    const Range rows = kept.piece(task, tile_rows_);
    const Batch batch = resident(rows);
    if (labels == Labels::create) {
      worker.load(input_, Region::of_rows(rows, input_.columns()), type_, 0, const_cast<void*>(batch.rows.data));
      worker.backend().fill(batch.labels, no_label, rows.size() * label_bytes);
    }
    visit(worker, batch, rows);
  });
}

void LabelledRows::visit_streamed(Worker& worker, Range rows, Labels labels, const Visit& visit) {
  const Index bytes = rows.size() * label_bytes;
  const Index offset = (rows.begin - mine_.begin - resident_rows_) * label_bytes;
  const Batch batch{worker.load(input_, Region::of_rows(rows, input_.columns()), type_),
                    worker.scratch<Label>(labels_slot, rows.size())};
  std::vector<Label> before(rows.size(), no_label);
  if (labels != Labels::create) streamed_labels_.read(before.data(), bytes, offset);
  worker.backend().copy(batch.labels, before.data(), bytes);
  visit(worker, batch, rows);
  const auto after = worker.download(batch.labels, rows.size());
  if (labels == Labels::create || !std::ranges::equal(before, after))
    streamed_labels_.write(after.data(), bytes, offset);
}

void LabelledRows::copy_row(Index row, double* to) {
  Worker& lead = team_.lead();
  const Range one{row, row + 1};
  const View view = row - mine_.begin < resident_rows_
                        ? resident(one).rows
                        : lead.load(input_, Region::of_rows(one, input_.columns()), type_);
  with_float_type(type_, [&]<class T>(T) { std::ranges::copy(lead.download(view.as<T>(), view.columns), to); });
}

}  // namespace shardrun
