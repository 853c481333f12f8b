#include "ops/operations.hpp"

namespace shardrun {
namespace {

// A scan of this rank's tiles. `running` holds one carry a line, and passes from each tile to the next.
class Scan {
 public:
  Scan(const Step& step, const Input& input, const Target& target, Team& team)
      : step_(step),
        input_(input),
        target_(target),
        team_(team),
        type_(kernel_type(input.type())),
        block_(block_for(input.shape(), step.axis)),
        plan_(team.plan(input.shape(), step.axis, demands())),
        running_(team.lead().backend().allocate(
            plan_.tiles_hold_whole_lines() ? 0 : plan_.lines_of(plan_.groups_of(0)).size() * carry_bytes)) {}

  void run() {
    if (!plan_.ranks_share_lines()) return pass({0, plan_.groups()}, true);
    for (Index sweep = 0; sweep < plan_.sweeps(); ++sweep) {
      const Range groups = plan_.groups_of(sweep);
      const Index lines = plan_.lines_of(groups).size();
      Backend& backend = team_.lead().backend();
      backend.fill(running_.data(), 0, lines * carry_bytes);
      if (const World& world = team_.world(); world.size() > 1) {
        // Each rank totals its shard, learns the totals of the ranks before it, and starts from those.
        if (world.rank() + 1 < world.size()) pass(groups, false);
        std::byte* totals = team_.lead().scratch(1, world.size() * lines * carry_bytes);
        team_.gather(running_.data(), totals, lines * carry_bytes);
        backend.fill(running_.data(), 0, lines * carry_bytes);
        backend.scan_skip(type_, step_.scan_op, totals, world.rank(), lines, running_.data());
      }
      pass(groups, true);
    }
  }

 private:
  // The block fixes the order of additions, so it depends on the shape alone.
  static Index block_for(const Shape& shape, Axis axis) {
    const bool neighbouring = axis != Axis::down_columns || columns_of(shape) == 1;
    return neighbouring && Plan::line_length(shape, axis) > serial_block ? wide_block : serial_block;
  }

  Demands demands() const {
    const Index carries_a_line =
        2 + (step_.axis == Axis::down_columns || input_.is_column_major() ? team_.world().size() : 0);
    return {size_of(input_.type()),
            Worker::load_bytes(input_, type_) + size_of(target_.spec.type) + 1,
            carries_a_line * carry_bytes,
            block_,
            block_,
            input_.rows_per_tile(),
            input_.rows_per_sweep_tile()};
  }

  void pass(Range groups, bool writes) {
    const Index per_group = plan_.tiles_per_group();
    team_.for_each(groups.size() * per_group, [&](Worker& worker, Index task) {
      Backend& backend = worker.backend();
      const bool shared = plan_.ranks_share_lines();
      const Tile tile = shared ? plan_.tile(groups.begin + task % groups.size(), task / groups.size())
                               : plan_.tile(task / per_group, task % per_group);
      ScanTile scan{worker.load(input_, tile.region, type_), tile.shape, block_, step_.scan_op, step_.exclusive};
      if (!plan_.tiles_hold_whole_lines() || scan.blocks() > 1) {
        scan.carries = worker.scratch(0, scan.scratch_bytes());
        backend.scan_totals(scan);
        advance(backend, scan, task, tile.steps.begin == 0,
                shared ? tile.lines.begin - plan_.lines_of(groups).begin : 0);
      }
      if (!writes) return;
      backend.scan_apply(scan, worker.output(target_, tile.region.size()));
      worker.store({&target_, 1}, tile.region);
    });
  }

  void advance(Backend& backend, const ScanTile& scan, Index task, bool starts_lines, Index first_carry) {
    if (plan_.tiles_hold_whole_lines()) return backend.scan_advance(scan, nullptr);
    backend.wait();  // before the turn, which holds up every later tile
    team_.in_turn(task, [&] {
      std::byte* running = running_.data() + first_carry * carry_bytes;
      if (starts_lines) backend.fill(running, 0, scan.lines.count() * carry_bytes);
      backend.scan_advance(scan, running);
      backend.wait();
    });
  }

  const Step& step_;
  const Input& input_;
  const Target& target_;
  Team& team_;
  Type type_;
  Index block_;
  Plan plan_;
  Buffer running_;
};

}  // namespace

Json run_scan(Context& context) {
  const Input input = context.open_table();
  const Type type = context.step.dtype.value_or(widest(input.value_type()));
  const Target target = context.declare(Target::of("scan", type, input.shape(), input.missing().declared));
  Team& team = context.start();
  if (count_of(input.shape()) > 0) Scan(context.step, input, target, team).run();
  return describe_array(target);
}

}  // namespace shardrun
