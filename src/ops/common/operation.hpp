// An operation is a command that computes a result. Each is defined once, in its own folder, and ops/operations.cpp
// lists them.
#pragma once

#include "core/json.hpp"
#include "engine/pass.hpp"
#include "ops/common/axes.hpp"
#include "ops/common/command.hpp"
#include "ops/common/context.hpp"
#include "ops/common/summary.hpp"
#include "report/figures.hpp"

namespace shardrun {

inline Json stored_result(const Attributes& attributes) {
  return Json::parse(attribute_or_empty<std::string>(attributes, "result"));
}

// The work of one step, once its inputs are open and its results declared.
struct Computation {
  // Does what the journal has left to do, and returns the `result` of the JSON report.
  std::function<Json(Executor&, Journal&)> compute;
  Workload workload;
  // It goes down the rows once and stops at the journal's horizon, so a job can let it share a read with other steps.
  bool is_one_pass = true;
  // It keeps a state for every column from the first row to the last.
  bool keeps_column_states = false;
  // Changes what the output's attributes would otherwise be.
  std::function<void(Attributes&)> amend = [](Attributes&) {};
  // Gives the `result` of a step that is skipped, from its output's attributes.
  std::function<Json(const Attributes&)> recall = stored_result;
  bool reports_stages = false;
  // A choice that the options left open and that shapes the result, such as the method of k-means. It enters the
  // recipe.
  std::string choice;
  // What --axis came to, if the operation has that option. It enters the recipe in place of the text.
  std::optional<AxisSet> axes;
  // Adds to a JSON report that has its `result`, on the root.
  std::function<void(Json& report)> annotate = [](Json&) {};
};

struct Operation : Command {
  // Opens the inputs and declares the results, but computes and writes nothing.
  Computation (*prepare)(Context& context);
  // What the HTML report shows of an output.
  report::Figures (*figures)(const report::Result& result) = report::no_figures;
  // The result in a JSON report as text.
  std::string (*summarize)(const Step& step, const Json& report) = [](const Step&, const Json& report) {
    return list_values(report["result"]);
  };
};

// The `result` of an operation that writes one array.
inline Json describe_array(const Target& target) {
  return {{"dataset", "/" + target.spec.name}, {"shape", target.spec.shape}, {"dtype", name_of(target.spec.type)}};
}

}  // namespace shardrun
