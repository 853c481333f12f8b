// The operations. Each opens its inputs and declares its results, and returns the work: local kernels, then a
// collective.
#pragma once

#include "core/json.hpp"
#include "engine/pass.hpp"
#include "ops/common/context.hpp"

namespace shardrun {

inline Json stored_result(const Attributes& attributes) {
  return Json::parse(attribute_or_empty<std::string>(attributes, "result"));
}

struct Operation {
  // Does what the journal has left to do, and returns the `result` of the JSON report.
  std::function<Json(Executor&, Journal&)> compute;
  Workload workload;
  // It goes down the rows once and heeds the journal's horizon, so it can share a read.
  bool is_one_pass = true;
  // Changes what the output's attributes would otherwise be.
  std::function<void(Attributes&)> amend = [](Attributes&) {};
  // Gives the `result` of a step that is skipped, from its output's attributes.
  std::function<Json(const Attributes&)> recall = stored_result;
  bool reports_stages = false;
  // What it chose by itself that shapes the result, where options that look equal may choose otherwise.
  std::string choice;
};

Operation prepare_reduce(Context& context);
Operation prepare_scan(Context& context);
Operation prepare_sos(Context& context);
Operation prepare_add(Context& context);
Operation prepare_kmeans(Context& context);
Operation prepare_predict(Context& context);
Operation prepare_generate(Context& context);
Operation prepare_import(Context& context);

// The result of an operation that writes one array.
inline Json describe_array(const Target& target) {
  return {{"dataset", "/" + target.spec.name}, {"shape", target.spec.shape}, {"dtype", name_of(target.spec.type)}};
}

}  // namespace shardrun
