#include "ops/common/summary.hpp"

#include "core/text.hpp"
#include "ops/common/input_summary.hpp"
#include "ops/common/operation.hpp"

namespace shardrun {
namespace {

constexpr int name_width = 11;

std::string line(std::string_view name, const std::string& value) {
  return fmt::format("{:<{}} {}\n", name, name_width - 1, value);
}

}  // namespace

std::string value_text(const Json& value) { return value.is_null() ? "undefined" : plain_text(value); }

std::string list_values(const Json& result) {
  std::string text;
  for (const auto& [key, value] : result.items()) {
    if (key == "shape") {
      text += line(key, shape_text(value));
    } else if (!value.is_array()) {
      text += line(key, value_text(value));
    }
  }
  return text;
}

std::string title_of(const Step& step) {
  return step.output.empty() ? step.command : step.command + " to " + step.output;
}

std::string summary_of(const Step& step, const Json& report) {
  std::string text = step.operation->summarize(step, report);
  if (report.contains("read")) text += read_text(report["read"], fmt::format("{:<{}}", "read", name_width));
  if (step.output.empty() || report.contains("skipped")) return text;
  const int ranks = report["ranks"];
  return text +
         line("wrote", fmt::format("{} in {:.3f} s, on {}{}", step.output, report["seconds"]["total"].get<double>(),
                                   report["device"] == "gpu" ? "the GPU" : "the CPU",
                                   ranks == 1 ? "" : fmt::format(" with {} ranks", ranks)));
}

}  // namespace shardrun
