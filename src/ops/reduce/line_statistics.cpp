#include "ops/reduce/line_statistics.hpp"

#include "engine/pass.hpp"
#include "engine/summing.hpp"

namespace shardrun {
namespace {

// A column-major tile with fewer rows is summed faster after transposing it than column by column.
constexpr Index least_column_rows = 256;

class LineStatistics {
 public:
  LineStatistics(Executor& executor, const Input& input, Axis axis, const std::vector<Stat>& stats,
                 const std::vector<Target>& targets)
      : executor_(executor),
        input_(input),
        axis_(axis),
        stats_(stats),
        targets_(targets),
        length_(Plan::line_length(input.shape(), axis)),
        short_line_(std::min(executor.lead().backend().longest_whole_line(axis == Axis::down_columns),
                             input.most_tile_bytes() / size_of(input.type()))),
        needs_{.extremes = input.missing().declared} {
    for (const Stat stat : stats) needs_.include(stat);
    type_ = executor.lead().backend().statistics_type(input.type(), needs_, axis == Axis::down_columns);
  }

  void run(Journal& journal) {
    if (takes_any_order() && input_.is_column_major()) return run_column_major(journal);
    // Only short rows are sure to lie whole in a tile, and so need no state between tiles.
    const bool is_stateless = length_ <= short_line_ && axis_ == Axis::along_rows;
    const Index line_bytes = 16 * std::ssize(stats_) + (is_stateless ? 0 : Summaries::bytes_per_line(needs_));
    Pass pass(
        executor_, journal, input_.shape(), axis_,
        {size_of(input_.type()), Worker::load_bytes(input_, type_), line_bytes, 1, short_line_, input_.rows_per_tile()},
        Carries::totals);
    while (pass.next_phase()) {
      if (!pass.plan().ranks_share_lines()) {
        take_whole_lines(pass);
      } else {
        share_group(pass, std::bind_front(&LineStatistics::add, this));
      }
    }
  }

 private:
  using AddTile = std::function<void(Worker&, RunningSummaries&, const Tile&)>;

  bool takes_any_order() const { return axis_ == Axis::all && !needs_.positions; }

  // The order of the values does not matter, so the steps run along the longer side, and tiles take the shape that
  // reads best.
  void run_column_major(Journal& journal) {
    const bool is_tall = input_.rows() >= input_.columns();
    const Range across{0, is_tall ? input_.columns() : input_.rows()};
    const Index load_bytes = Worker::load_bytes(input_, type_);
    const Index most = executor_.budget().tile_elements(size_of(input_.type()), 2 * load_bytes);
    const Index width = std::max<Index>(across.size(), 1);
    Pass pass(executor_, journal, {is_tall ? input_.rows() : input_.columns()}, Axis::all,
              {width * size_of(input_.type()), width * load_bytes, 0, is_tall ? input_.rows_per_tile() : 1},
              Carries::totals);
    const auto add_band = [&](Worker& worker, RunningSummaries& running, const Tile& band) {
      const Index step = std::max<Index>(1, most / band.steps.size());
      for (Index i = 0; i < across.pieces(step); ++i) {
        const auto [rows, columns] =
            is_tall ? std::pair{band.steps, across.piece(i, step)} : std::pair{across.piece(i, step), band.steps};
        const Region region{rows.begin * input_.columns() + columns.begin, rows.size(), columns.size(),
                            input_.columns()};
        add(worker, running, {.region = region, .shape = {1, region.size(), 1}});
      }
    };
    while (pass.next_phase()) share_group(pass, add_band);
  }

  // A group is the lines that one tile crosses. Each worker takes a group from start to finish.
  void take_whole_lines(Pass& pass) {
    const Plan& plan = pass.plan();
    pass.for_each_round([&](Worker& worker, Index group) {
      const Tile first = plan.tile(group * plan.tiles_a_round());
      if (length_ <= short_line_) {
        worker.backend().summarize(worker.load(input_, first.region, type_), first.shape, needs_,
                                   outputs_for(worker, first.lines));
        return worker.store(targets_, Region::flat(first.lines));
      }
      RunningSummaries running(worker, first.lines.size(), needs_);
      for (Index i = 0; i < plan.tiles_a_round(); ++i)
        add(worker, running, plan.tile(group * plan.tiles_a_round() + i));
      finish(worker, running.state(), first.lines);
    });
  }

  // Workers take different tiles of one group, each into a state of its own.
  void share_group(Pass& pass, const AddTile& add_tile) {
    const Range lines = pass.plan().lines();
    SharedSummaries shared(executor_, lines.size(), needs_);
    restore_total(executor_, shared.of(executor_.lead()).state(), pass.state());
    pass.for_each_tile([&](Worker& worker, const Tile& tile, Index) { add_tile(worker, shared.of(worker), tile); },
                       [&] { return save_total(executor_, shared.combine()); });
    if (!pass.ends_lines()) return;
    const Summaries total = shared.combine();
    if (executor_.world().is_root() && !try_finish_on_host(total, lines)) finish(executor_.lead(), total, lines);
  }

  // One thread of a GPU takes longer to round an exact sum than the host does to fetch it and round it. Returns false
  // if a value is refused, so that finish() says which.
  bool try_finish_on_host(const Summaries& total, Range lines) const {
    constexpr Index most_lines = 8;
    if (!executor_.on_gpu() || lines.size() > most_lines) return false;
    const auto downloaded =
        executor_.lead().download(total.missing, total.lines * Summaries::bytes_per_line(needs_) / 8);
    std::vector words(downloaded.begin(), downloaded.end());
    std::vector<std::array<std::int64_t, most_lines>> values(stats_.size());
    std::int64_t fault = no_index;
    StatOutputs outputs;
    for (std::size_t i = 0; i < stats_.size(); ++i)
      outputs[stats_[i]] = {values[i].data(), &fault, targets_[i].spec.type, targets_[i].spec.fill_bits.has_value()};
    make_cpu_backend()->finish(Summaries::over(words.data(), total.lines, needs_), float_kernel_type(input_.type()),
                               length_, outputs);
    if (fault != no_index) return false;
    for (std::size_t i = 0; i < stats_.size(); ++i)
      targets_[i].results->write(targets_[i], Region::flat(lines), values[i].data());
    return true;
  }

  StatOutputs outputs_for(Worker& worker, Range lines) const {
    return statistic_outputs(worker, stats_, targets_, Region::flat(lines));
  }

  void add(Worker& worker, RunningSummaries& running, const Tile& tile) const {
    const bool has_long_columns = axis_ == Axis::down_columns && tile.region.rows >= least_column_rows;
    if (worker.prefers_transposed(input_) && (takes_any_order() || has_long_columns))
      return add_as_stored(worker, running, tile);
    running.add(worker.load(input_, tile.region, type_), tile.shape, tile.steps.begin);
  }

  // Adds a column-major tile without transposing it, a few columns at a time so that they stay in the cache.
  void add_as_stored(Worker& worker, RunningSummaries& running, const Tile& tile) const {
    const Region& region = tile.region;
    const Range columns{0, region.columns};
    const Index step = ceil_div(cpu_tile_bytes, std::max<Index>(region.rows, 1) * size_of(input_.type()));
    for (Index i = 0; i < columns.pieces(step); ++i) {
      const Range some = columns.piece(i, step);
      const View values =
          worker.load_transposed(input_, {region.first + some.begin, region.rows, some.size(), region.stride}, type_);
      axis_ == Axis::all ? running.add(values, {1, values.size(), 1}, 0)
                         : running.add(values, {some.size(), region.rows, 1}, tile.steps.begin, some.begin);
    }
  }

  void finish(Worker& worker, const Summaries& state, Range lines) const {
    worker.backend().finish(state, float_kernel_type(input_.type()), length_, outputs_for(worker, lines));
    worker.store(targets_, Region::flat(lines));
  }

  Executor& executor_;
  const Input& input_;
  Axis axis_;
  const std::vector<Stat>& stats_;
  const std::vector<Target>& targets_;
  Index length_;
  Index short_line_;
  Needs needs_;
  Type type_;
};

}  // namespace

StatOutputs statistic_outputs(Worker& worker, const std::vector<Stat>& stats, std::span<const Target> targets,
                              const Region& region) {
  StatOutputs outputs;
  for (std::size_t i = 0; i < stats.size(); ++i) outputs[stats[i]] = worker.output(targets[i], region);
  return outputs;
}

void write_line_statistics(Executor& executor, Journal& journal, const Input& input, Axis axis,
                           const std::vector<Stat>& stats, const std::vector<Target>& targets) {
  LineStatistics(executor, input, axis, stats, targets).run(journal);
}

}  // namespace shardrun
