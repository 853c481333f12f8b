// What reduce and histogram share: the options --axis, --weights and --by, and results that have a value for each cell.
#pragma once

#include "engine/cells/reduction.hpp"
#include "ops/common/expression/options.hpp"
#include "ops/common/operation.hpp"

namespace shardrun {

// An operation's own options derive from these.
struct CellOptions {
  std::string axis;
  std::string weights;
  std::string by;
  bool names_axis = false;
};

template <class Own>
Options cell_options() {
  using Text = std::string Own::*;
  return {
      axis_option(Text{&Own::axis}, "the axes to reduce, such as time, lat,lon or 1:; with --by, also the key's"),
      option("weights", Text{&Own::weights}, takes::operand(), "a weight for each value, such as cos(radians(lat))"),
      option("by", Text{&Own::by}, takes::operand(), "one result for each distinct key, such as time.month")};
}

// The operation's Command::check, or a part of it.
template <class Own>
void check_cell_options(StepCheck& check) {
  auto& options = check.step.part<Own>();
  options.names_axis = check.given.contains("axis");
  if (!options.names_axis && !options.by.empty()) check.step.recorded.erase("axis");
}

// The cells that have no value at all, in order. Their statistics are undefined, which JSON shows as null, while a NaN
// in any other cell is a true result.
using EmptyCells = std::vector<Index>;

class CellResults {
 public:
  // Opens the inputs.
  CellResults(Context& context, const CellOptions& options);

  const cells::Reduction& reduction() const { return reduction_; }
  const Input& data() const { return reduction_.data; }

  // The groups, if there is a key, and then the axes that are kept. Until find_groups() there is one group.
  Shape shape() const;
  // A data set of that shape, with its dimensions.
  Target target(std::string name, Type type, bool may_be_missing) const;

  // With a key, it reads that, calls `declare` to declare the targets again, and lays out the output. It comes first in
  // the computation. A collective call.
  void find_groups(Executor& executor, Journal& journal, const std::function<void()>& declare);
  // For targets that were not fully known when the output was first laid out. A collective call.
  void lay_out_again(Journal& journal) const;

  // The `result` of the JSON report: the values of `targets`, or the first one's shape if they are too many, then the
  // groups and `totals`. A collective call.
  Json result(std::span<const Target> targets, std::optional<EmptyCells> empty_cells,
              const Json& totals = Json::object());
  // Keeps a long result out of the attribute `result`, and stores what recall() needs in its place.
  void amend(Attributes& attributes) const;
  // What a step that is skipped would have printed if it had run.
  Json recall(const Attributes& attributes, std::span<const Target> targets) const;

 private:
  using ValuesOf = std::function<Json(const Target&, const DatasetSpec&)>;

  Dimension group_dimension() const;
  void describe_groups(Json& result) const;
  Json with_values(Json outline, std::span<const Target> targets, const ValuesOf& values_of) const;

  Context& context_;
  const CellOptions& options_;
  cells::Reduction reduction_;
  bool keeps_lone_column_ = false;
  Json outline_;  // the result without its values
  std::optional<EmptyCells> empty_cells_;
};

// A key as a summary shows it: the number, or a season's name.
std::string group_label(const std::string& by, const Json& key);

}  // namespace shardrun
