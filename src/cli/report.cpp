#include "cli/report.hpp"

#include "core/text.hpp"
#include "ops/operations.hpp"
#include "report/report.hpp"

namespace shardrun {

std::string write_report(const Step& step, const World& world) {
  if (!world.is_root()) return "";
  const report::Written written = report::write_page(step.inputs, step.output, step.force);
  for (const std::string& warning : written.warnings) world.say(warning);
  if (!step.json) return fmt::format("wrote {} ({})\n", step.output, size_text(static_cast<double>(written.bytes)));
  const Json result{
      {"page", step.output}, {"bytes", written.bytes}, {"results", written.results}, {"warnings", written.warnings}};
  return text_of({{"op", "report"}, {"result", result}}) + "\n";
}

}  // namespace shardrun
