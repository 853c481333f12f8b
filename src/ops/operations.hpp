// The operations. Each opens its inputs, declares its results, runs local kernels and combines them, and returns
// the `result` of the JSON report.
#pragma once

#include <nlohmann/json.hpp>

#include "ops/context.hpp"

namespace shardrun {

using Json = nlohmann::ordered_json;

Json run_reduce(Context& context);
Json run_scan(Context& context);
Json run_sos(Context& context);
Json run_add(Context& context);
Json run_kmeans(Context& context);
Json run_predict(Context& context);
Json run_generate(Context& context);
Json run_import(Context& context);

// The result of an operation that writes one array.
inline Json describe_array(const Target& target) {
  return {{"dataset", "/" + target.spec.name}, {"shape", target.spec.shape}, {"dtype", name_of(target.spec.type)}};
}

// File names need not be UTF-8.
inline std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// JSON has no numbers that are not finite.
inline Json json_number(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

}  // namespace shardrun
