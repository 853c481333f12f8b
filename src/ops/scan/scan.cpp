#include "kernels/scan.hpp"

#include "ops/common/operation.hpp"
#include "report/charts.hpp"

namespace shardrun {
namespace {

struct ScanOptions {
  ScanOp op = ScanOp::sum;
  bool exclusive = false;
  Axis axis = Axis::all;
};

// A scan in three kernels for each tile: totals, advance and apply. `running_` holds each line's prefix so far, and
// passes from one tile to the next.
class Scan {
 public:
  Scan(const ScanOptions& options, const Input& input, const Target& target, Executor& executor, Journal& journal)
      : options_(options),
        input_(input),
        target_(target),
        executor_(executor),
        op_(options.op == ScanOp::sum && is_float(input.type()) && !is_float(target.spec.type) ? ScanOp::whole_sum
                                                                                               : options.op),
        type_(op_ == ScanOp::whole_sum ? Type::f64 : kernel_type(input.type())),
        block_(block_for(input.shape(), options.axis)),
        pass_(executor, journal, input.shape(), options.axis, demands(), Carries::prefixes) {}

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
      executor_.for_each(plan().tiles(), [&](Worker& worker, Index task) { total(worker, plan().tile(task), task); });
    std::byte* totals = executor_.lead().scratch(1, world.size() * running_.bytes());
    executor_.gather(running_.data(), totals, running_.bytes());
    restore_running();
    backend.run(scan::Advance{type_, op_, {totals, {1, world.rank(), plan().lines().size()}}, running_.data()});
  }

  ScanTile total(Worker& worker, const Tile& tile, Index task) {
    ScanTile scan{worker.load(input_, tile.region, type_), tile.shape, block_, op_, options_.exclusive};
    if (plan().tiles_hold_whole_lines() && scan.blocks() == 1) return scan;
    scan.carries = worker.scratch(0, scan.scratch_bytes());
    worker.backend().run(scan::Totals{scan});
    advance(worker.backend(), scan, tile, task);
    return scan;
  }

  void write(Worker& worker, const Tile& tile, Index task) {
    const ScanTile scan = total(worker, tile, task);
    worker.backend().run(scan::Apply{scan, worker.output(target_, tile.region.size())});
    worker.store({&target_, 1}, tile.region);
  }

  void advance(Backend& backend, const ScanTile& scan, const Tile& tile, Index task) {
    if (plan().tiles_hold_whole_lines()) return backend.run(scan::Advance::through(scan, nullptr));
    backend.wait();  // outside the ordered section, in which a wait would hold up every later tile
    executor_.in_turn(task, [&] {
      const Index first_line = plan().ranks_share_lines() ? tile.lines.begin - plan().lines().begin : 0;
      std::byte* running = running_.data() + first_line * carry_bytes;
      if (tile.steps.begin == 0) backend.fill(running, 0, scan.lines.count() * carry_bytes);
      backend.run(scan::Advance::through(scan, running));
      backend.wait();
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
    const bool neighbouring = axis != Axis::down_columns || columns_of(shape) == 1;
    return neighbouring && Plan::line_length(shape, axis) > serial_block ? wide_block : serial_block;
  }

  Demands demands() const {
    const Index carries_a_line =
        2 + (options_.axis == Axis::down_columns || input_.is_column_major() ? executor_.world().size() : 0);
    return {size_of(input_.type()),
            Worker::load_bytes(input_, type_) + size_of(target_.spec.type) + 1,
            carries_a_line * carry_bytes,
            block_,
            block_,
            input_.rows_per_tile(),
            input_.rows_per_sweep_tile()};
  }

  const ScanOptions& options_;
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
  const Target target = context.declare(Target::of("scan", type, input.shape(), input.missing().declared));
  const auto compute = [&options, &input, target](Executor& executor, Journal& journal) {
    if (count_of(input.shape()) > 0) Scan(options, input, target, executor, journal).run();
    return describe_array(target);
  };
  if (options.axis == Axis::all) context.note_row_order(input);
  // Each row of a tile that is narrower than the table takes a write of its own.
  const bool writes_strips = options.axis == Axis::down_columns && input.columns() > 1024;
  return {.compute = compute,
          .workload = {.least_tile_bytes = writes_strips ? 4 * cpu_tile_bytes : 0},
          .keeps_column_states = options.axis == Axis::down_columns};
}

report::Figures scan_figures(const report::Result& result) {
  using namespace report;
  constexpr Index most_scan_lines = 6;
  const auto scan = result.open("scan");
  const std::string title = "Running " + escaped(result.option("op"));
  const std::string axis = result.option("axis");
  Figures figures;
  if (scan.size() > 0) figures.values = {{"last value", scan.text_at(scan.size() - 1)}};
  if (axis == "all" || scan.size() == 0) {
    figures.plots =
        curve_figure(scan, title, scan.columns() == 1 ? result.name_of_line("row") : "element, in row-major order");
    return figures;
  }

  const bool is_down = axis == "0";
  const Index lines = is_down ? scan.columns() : scan.rows();
  const std::string line = result.name_of_line(is_down ? "column" : "row");
  std::vector<Curve> curves;
  report::Cells names;
  for (Index i = 0; i < std::min(lines, most_scan_lines); ++i) {
    curves.push_back(
        Curve::of(scan, is_down ? Series{i, scan.rows(), scan.columns()} : Series{i * scan.columns(), scan.columns()}));
    names.push_back(fmt::format("{} {}", line, i));
  }
  const std::string which =
      lines > most_scan_lines ? fmt::format("The first {} of {}. ", most_scan_lines, counted(lines, line)) : "";
  figures.plots =
      figure_html("curve", title,
                  plot_of(curves, result.name_of_line(is_down ? "row" : "column"), "scan").svg() + legend_html(names),
                  which + caption_of(curves));
  return figures;
}

}  // namespace

Operation scan_operation() {
  const Options own{
      option("op", &ScanOptions::op, takes::one_of<ScanOp>({"sum", "min", "max"}), "what accumulates", "sum"),
      option("exclusive", &ScanOptions::exclusive, takes::nothing(), "leave each value out of its own result"),
      axis_option(&ScanOptions::axis), dtype_option(), nan_option()};
  return {{.name = "scan",
           .summary = "Running sums, minima or maxima",
           .example = "points.h5:/data --axis 0 -o running.h5",
           .options = join({own, reading_options(), running_options()})},
          prepare_scan,
          scan_figures};
}

}  // namespace shardrun
