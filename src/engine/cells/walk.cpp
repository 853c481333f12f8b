#include "engine/cells/walk.hpp"

#include <ranges>

#include "core/bytes.hpp"
#include "engine/cells/tile_loader.hpp"
#include "engine/pass.hpp"

namespace shardrun::cells {
namespace {

// The values of a tile are numbered in 32 bits.
constexpr Index most_tile_values = Index{1} << 28;
// Where more boxes cost no more reading, smaller ones use the same memory again, which spares its page faults.
constexpr Index usual_box_cells = Index{1} << 22;
// The most that a CPU worker's tile takes, in all its forms.
constexpr Index cpu_worker_bytes = 9 << 20;

// A box of cells in the journal is a WorkRange: its lines are the kept indices, its steps the tasks that are left, and
// its state is this. Checkpoints store it.
struct BoxState {
  Range groups;
  Shape task_shape;  // empty until the box is begun
  std::string aggregate;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(groups, task_shape, aggregate);
  }
};

WorkRange work_for(const CellBox& box) { return {box.kept, {}, to_bytes(BoxState{box.groups})}; }

Index free_bytes(const Executor& executor) {
  const Budget& budget = executor.budget();
  const Index bytes =
      executor.on_gpu()
          ? std::min(budget.spare_bytes, budget.spare_host_bytes)
          : budget.spare_bytes + budget.workers * std::max<Index>(budget.worker_bytes - cpu_worker_bytes, 0);
  return std::max<Index>(bytes, 2 << 20);
}

Index tile_values_of(const Executor& executor, const Reduction& reduction, Type type) {
  const Input& data = reduction.data;
  const Index bytes = TileLoader::bytes_a_value(reduction, type) + aggregate_bytes_a_value;
  const Budget& budget = executor.budget();
  if (executor.on_gpu()) return std::min(budget.tile_elements(size_of(data.type()), bytes), most_tile_values);
  // The tasks hold whole chunks, so the tiles need not. They are larger where they take many reads.
  const bool is_scattered = data.is_column_major() || data.sources().size() > 1 || has_deep_chunks(data);
  const Index wanted =
      std::min((is_scattered ? 4 : 1) * cpu_tile_bytes / size_of(type), data.most_tile_bytes() / size_of(data.type()));
  return std::max<Index>(std::min(wanted, std::min(budget.worker_bytes, cpu_worker_bytes) / bytes), 1);
}

class Walk {
 public:
  Walk(Executor& executor, Journal& journal, const Reduction& reduction, Aggregate& aggregate)
      : executor_(executor),
        journal_(journal),
        reduction_(reduction),
        aggregate_(aggregate),
        backlog_(journal.next_pass(work_for({{0, reduction.group_count()}, {0, reduction.kept_count()}}))),
        tiling_(reduction, executor.budget(), executor.world().size(),
                tile_values_of(executor, reduction, aggregate.value_type())),
        loader_(executor, reduction, tiling_, aggregate.value_type(), free_bytes(executor) / 8) {}

  void run() {
    if (reduction_.group_count() * reduction_.kept_count() == 0) backlog_.clear();
    while (!backlog_.empty()) {
      PauseVote::take(executor_, journal_, true).act(executor_, journal_);
      auto state = from_bytes<BoxState>(backlog_.front().state);
      CellBox box{state.groups, backlog_.front().lines};
      const bool is_begun = !state.task_shape.empty();
      if (!is_begun) {
        const CellBox whole = std::exchange(box, head_of(box));
        replace_front(
            {box, {box.groups, {box.kept.end, whole.kept.end}}, {{box.groups.end, whole.groups.end}, whole.kept}});
        state.task_shape = tiling_.task_shape();
      }
      aggregate_.begin(box, std::exchange(state.aggregate, {}));
      const Index finished = compute(box, state.task_shape, is_begun && aggregate_.continues_read());
      const Index group = box.groups.begin + finished / box.kept.size();
      const Range rest_of_group{box.kept.begin + finished % box.kept.size(), box.kept.end};
      const Index next_group = rest_of_group.begin == box.kept.begin ? group : group + 1;
      replace_front({{{group, next_group}, rest_of_group}, {{next_group, box.groups.end}, box.kept}});
    }
  }

 private:
  void replace_front(const std::vector<CellBox>& boxes) {
    backlog_.pop_front();
    for (const CellBox& box : boxes | std::views::reverse) {
      if (box.size() > 0) backlog_.push_front(work_for(box));
    }
  }

  // Whether a kept axis comes before the key's axes. A few kept indices of all groups then need only their own data.
  bool cuts_kept_first() const {
    if (reduction_.key == nullptr) return true;
    for (std::size_t axis = 0; axis < reduction_.is_reduced.size(); ++axis) {
      if (reduction_.key->shape()[axis] > 1) return false;
      if (!reduction_.is_reduced[axis] && tiling_.shape()[axis] > 1) return true;
    }
    return true;
  }

  // The first corner of a box that fits.
  CellBox head_of(CellBox box) const {
    Index cells = std::min(aggregate_.cells_that_fit(), most_box_cells);
    if (cuts_kept_first()) {
      cells = std::min(cells, std::max(usual_box_cells, box.groups.size() * tiling_.kept_period()));
      box.groups = box.groups.piece(0, cells);
    } else {
      const Index boxes = box.groups.pieces(std::max<Index>(cells / box.kept.size(), 1));
      box.groups = box.groups.piece(0, box.groups.pieces(boxes));
    }
    if (box.size() > cells)
      box.kept.end = tiling_.aligned_cut(box.kept.begin, box.kept.begin + cells / box.groups.size());
    return box;
  }

  // Returns how many cells are finished.
  Index compute(const CellBox& box, const Shape& task_shape, bool continues) {
    const World& world = executor_.world();
    const bool is_sharded = executor_.sharded_input() != nullptr;
    const Range all_rows{0, tiling_.shape().front()};
    const TaskGrid grid(tiling_, task_shape, box.kept, is_sharded ? executor_.my_rows(all_rows.end) : all_rows);
    for (;; continues = false) {
      const std::vector<Range> tasks = continues ? backlog_.front().steps : std::vector{Range{0, grid.size()}};
      const Range all{0, size_of(tasks)};
      read(box, task_shape, grid, ranges_within(tasks, is_sharded ? all : all.share(world.rank(), world.size())));
      if (const auto finished = aggregate_.end_read()) return *finished;
    }
  }

  void read(const CellBox& box, const Shape& task_shape, const TaskGrid& grid, const std::vector<Range>& tasks) {
    const Index count = size_of(tasks);
    const auto box_bytes =
        static_cast<double>(box.kept.size() * reduction_.line_length() * size_of(reduction_.data.type()));
    const std::string name = box.size() == reduction_.group_count() * reduction_.kept_count()
                                 ? ""
                                 : fmt::format("{} more cells", box.size());
    Progress::Stage stage(executor_.progress(), name, box_bytes);
    const auto run_task = [&](Worker& worker, Index number) {
      tiling_.for_each_tile(grid.task(ranges_within(tasks, {number, number + 1}).front().begin), [&](const Box& tile) {
        if (const auto loaded = loader_.load(worker, box, tile)) aggregate_.add(worker, *loaded);
      });
      stage.add(box_bytes / static_cast<double>(count));
    };
    for (Index done = 0;;) {
      done =
          executor_.for_each_until({done, count}, run_task, [&] { return PauseVote::is_wanted(executor_, journal_); });
      const PauseVote vote = PauseVote::take(executor_, journal_, done == count);
      if (vote.is_finished) return;
      // Arrays in memory have no checkpoints.
      if (executor_.sharded_input() == nullptr) note_rest(box, task_shape, ranges_within(tasks, {done, count}));
      vote.act(executor_, journal_);
    }
  }

  void note_rest(const CellBox& box, const Shape& task_shape, const std::vector<Range>& mine) {
    WorkRange rest{box.kept, {}, to_bytes(BoxState{box.groups, task_shape, aggregate_.save()})};
    for (std::string& bytes : executor_.world().gather_texts(to_bytes(mine))) {
      for (const Range range : from_bytes<std::vector<Range>>(std::move(bytes))) append_range(rest.steps, range);
    }
    backlog_.front() = std::move(rest);
  }

  Executor& executor_;
  Journal& journal_;
  const Reduction& reduction_;
  Aggregate& aggregate_;
  // A checkpoint may save it at any moment, so a box stays at the front until its results are written.
  Backlog& backlog_;
  Tiling tiling_;
  TileLoader loader_;
};

}  // namespace

Index aggregate_bytes(const Executor& executor) { return free_bytes(executor) / 8 * 7; }

void walk(Executor& executor, Journal& journal, const Reduction& reduction, Aggregate& aggregate) {
  Walk(executor, journal, reduction, aggregate).run();
}

}  // namespace shardrun::cells
