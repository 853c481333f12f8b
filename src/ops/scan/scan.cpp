#include "kernels/scan.hpp"

#include "array/as_matrix.hpp"
#include "kernels/scan_chain.hpp"
#include "ops/common/features.hpp"
#include "ops/scan/figures.hpp"

namespace shardrun {
namespace {

struct ScanOptions {
  ScanOp op = ScanOp::sum;
  bool exclusive = false;
  std::string axis;
};

// The lines of a scan, in the terms of a Plan.
struct ScanLines {
  std::shared_ptr<const Input> matrix;
  Shape shape;
  Axis axis = Axis::all;

  bool go_down() const { return axis == Axis::down_columns || axis == Axis::down_slabs; }
};

Lines slabs_of(const Shape& shape, Range axes) {
  const auto count = [&](Index begin, Index end) { return count_of({shape.begin() + begin, shape.begin() + end}); };
  return {count(0, axes.begin), count(axes.begin, axes.end), count(axes.end, std::ssize(shape))};
}

ScanLines scan_lines(const Input& input, const AxisSet& axes, const std::string& text) {
  const Shape& shape = input.shape();
  const std::vector<Index> numbers = numbers_of(axes);
  if (numbers.size() == axes.size()) return {{std::shared_ptr<void>(), &input}, shape, Axis::all};
  const Range along = numbers.empty() ? Range{1, 1} : Range{numbers.front(), numbers.back() + 1};
  if (along.size() != std::ssize(numbers)) {
    throw bad_input("scan runs along neighbouring axes, but --axis {} leaves a gap; {} has {}", printable_line(text),
                    input.name(), describe_axes(input));
  }
  const Lines slabs = slabs_of(shape, along);
  const bool is_along_rows = along.begin > 0 && slabs.inner == 1;
  AxisSet columns(axes.size());
  std::fill(columns.begin() + (is_along_rows ? along.begin : along.end), columns.end(), true);
  const auto matrix = as_matrix(input, columns);
  if (is_along_rows || along.begin == 0)
    return {matrix, matrix->shape(), is_along_rows ? Axis::along_rows : Axis::down_columns};
  return {matrix, {slabs.outer, slabs.length, slabs.inner}, Axis::down_slabs};
}

// A scan in three kernels for each tile (totals, advance and apply), or on a GPU in one where the lines are long.
// `running_` holds each line's prefix so far, and passes from one tile to the next.
class Scan {
 public:
  Scan(const ScanOptions& options, const ScanLines& lines, const Target& target, Executor& executor, Journal& journal)
      : options_(options),
        lines_(lines),
        input_(*lines.matrix),
        target_(target),
        executor_(executor),
        op_(options.op == ScanOp::sum && is_float(input_.type()) && !is_float(target.spec.type) ? ScanOp::whole_sum
                                                                                                : options.op),
        type_(op_ == ScanOp::whole_sum ? Type::f64 : kernel_type(input_.type())),
        block_(block_for(lines.shape, lines.axis)),
        pass_(executor, journal, lines.shape, lines.axis, demands(), Carries::prefixes) {}

  void run() {
    while (pass_.next_phase()) {
      start_phase();
      if (plan().ranks_share_lines() && executor_.world().size() > 1) skip_earlier_ranks();
      pass_.for_each_tile([&](Worker& worker, const Tile& tile, Index task) { write(worker, tile, task); },
                          [&] { return save_running(); });
    }
  }

 private:
  // Each rank totals its shard, learns the totals of the ranks before it, and starts from those.
  void skip_earlier_ranks() {
    const World& world = executor_.world();
    Backend& backend = executor_.lead().backend();
    backend.fill(running_.data(), 0, running_.bytes());
    if (world.rank() + 1 < world.size())
      executor_.for_each(plan().tiles(), [&](Worker& worker, Index task) {
        total(worker, load(worker, plan().tile(task)), plan().tile(task), task);
      });
    std::byte* totals = executor_.lead().scratch(1, world.size() * running_.bytes());
    executor_.gather(running_.data(), totals, running_.bytes());
    restore_running();
    backend.run(scan::Advance{type_, op_, {totals, {1, world.rank(), plan().lines().size()}}, running_.data()});
  }

  ScanTile load(Worker& worker, const Tile& tile) const {
    return {worker.load(input_, tile.region, type_), tile.shape, block_, op_, options_.exclusive};
  }

  ScanTile total(Worker& worker, ScanTile scan, const Tile& tile, Index task) {
    if (plan().tiles_hold_whole_lines() && scan.blocks() == 1) return scan;
    Backend& backend = worker.backend();
    scan.carries = worker.scratch(0, scan.scratch_bytes());
    backend.run(scan::Totals{scan});
    with_running(backend, tile, task, [&](void* running) { backend.run(scan::Advance::through(scan, running)); });
    return scan;
  }

  void write(Worker& worker, const Tile& tile, Index task) {
    Backend& backend = worker.backend();
    ScanTile scan = load(worker, tile);
    const Output out = worker.output(target_, tile.region);
    if (backend.is_gpu() && scan::Chain::suits(scan)) {
      scan.carries = worker.scratch(0, scan::Chain::scratch_bytes(scan));
      with_running(backend, tile, task, [&](void* running) { scan::Chain{scan, running, out}.run(backend); });
    } else {
      backend.run(scan::Apply{total(worker, scan, tile, task), out});
    }
    worker.store({&target_, 1}, tile.region);
  }

  // Gives `advance` the prefixes of the tile's lines once the tile before has left them, or null if the lines are
  // whole.
  void with_running(Backend& backend, const Tile& tile, Index task, const std::function<void(void*)>& advance) {
    if (plan().tiles_hold_whole_lines()) return advance(nullptr);
    const bool has_one_queue = executor_.workers().size() == 1;
    if (!has_one_queue) backend.wait();  // outside the ordered section, in which a wait would hold up every later tile
    executor_.in_turn(task, [&] {
      const Index first_line = plan().ranks_share_lines() ? tile.lines.begin - plan().lines().begin : 0;
      std::byte* running = running_.data() + first_line * carry_bytes;
      if (tile.steps.begin == 0) backend.fill(running, 0, tile.shape.count() * carry_bytes);
      advance(running);
      if (!has_one_queue) backend.wait();
    });
  }

  void start_phase() {
    if (plan().tiles_hold_whole_lines()) return;
    const Range lines = plan().ranks_share_lines() ? plan().lines() : plan().lines_of(0);
    if (running_.bytes() != lines.size() * carry_bytes)
      running_ = executor_.lead().backend().allocate(lines.size() * carry_bytes);
    restore_running();
  }

  void restore_running() {
    Backend& backend = executor_.lead().backend();
    backend.fill(running_.data(), 0, running_.bytes());
    if (plan().ranks_share_lines()) backend.copy(running_.data(), pass_.state().data(), std::ssize(pass_.state()));
  }

  std::string save_running() {
    const auto bytes = executor_.lead().download(running_.data<char>(), running_.bytes());
    return {bytes.begin(), bytes.end()};
  }

  const Plan& plan() const { return pass_.plan(); }

  // The block fixes the order of additions, so it depends on the shape alone.
  static Index block_for(const Shape& shape, Axis axis) {
    const bool neighbouring = axis != Axis::down_slabs && (axis != Axis::down_columns || columns_of(shape) == 1);
    return neighbouring && Plan::line_length(shape, axis) > serial_block ? wide_block : serial_block;
  }

  Demands demands() const {
    const Index carries_a_line = 2 + (lines_.go_down() || input_.is_column_major() ? executor_.world().size() : 0);
    return {size_of(input_.type()),
            Worker::load_bytes(input_, type_) + size_of(target_.spec.type) + 1,
            carries_a_line * carry_bytes,
            block_,
            block_,
            input_.rows_per_tile(),
            input_.rows_per_sweep_tile()};
  }

  const ScanOptions& options_;
  const ScanLines& lines_;
  const Input& input_;
  const Target& target_;
  Executor& executor_;
  ScanOp op_;
  Type type_;
  Index block_;
  Pass pass_;
  Buffer running_;
};

Computation prepare_scan(Context& context) {
  const auto& options = context.step.options<ScanOptions>();
  const Input& input = context.open_table();
  const Type type = context.step.dtype.value_or(widest(input.value_type()));
  const AxisSet axes = resolve_axes(options.axis, input);
  const ScanLines lines = scan_lines(input, axes, options.axis);
  Target target = Target::of("scan", type, input.shape(), input.missing().declared);
  target.spec.dimensions = dimensions_of(input);
  target.spec.units = units_of(input);
  target = context.declare(target);
  const auto compute = [&options, lines, target](Executor& executor, Journal& journal) {
    if (count_of(lines.shape) > 0) Scan(options, lines, target, executor, journal).run();
    return describe_array(target);
  };
  if (lines.axis == Axis::all) context.note_row_order(input);
  // Each row of a tile that is narrower than the table takes a write of its own.
  const bool writes_strips = lines.go_down() && lines.matrix->columns() > 1024;
  return along_axes({.compute = compute,
                     .workload = {.least_tile_bytes = writes_strips ? 4 * cpu_tile_bytes : 0},
                     .keeps_column_states = lines.go_down()},
                    axes, input, lines.matrix);
}

}  // namespace

Operation scan_operation() {
  const Options own{
      option("op", &ScanOptions::op, takes::one_of<ScanOp>({"sum", "min", "max"}), "what accumulates", "sum"),
      option("exclusive", &ScanOptions::exclusive, takes::nothing(), "leave each value out of its own result"),
      axis_option(&ScanOptions::axis, "the axis to run along, or neighbouring axes, by name or number"), dtype_option(),
      nan_option()};
  return {{.name = "scan",
           .summary = "Running sums, minima or maxima",
           .example = "points.h5:/data --axis 0 -o running.h5",
           .options = join({own, reading_options(), running_options()})},
          prepare_scan,
          scan_figures};
}

}  // namespace shardrun
